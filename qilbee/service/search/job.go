package search

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/vector"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// releasedTools is package release's, which imports this one. Its IDs, TENANT/SCOPE/TOOL,
	// are the only list of every scope that has a release.
	releasedTools storage.Table[json.RawMessage] = "released_tool"

	textsPerBatch = 32
	// batchesPerTurn keeps a large scope from holding up the others.
	batchesPerTurn = 8
	leaseTerm      = 10 * time.Second
	maxRetryDelay  = time.Minute
	// A text that is refused at this many characters is not refused for its length.
	shortText = 100
)

// Run embeds every scope's listings until ctx ends. It follows the listings, so it treats alike
// a new release, one from before the model was configured, and a change of model.
func (s *Service) Run(ctx context.Context) {
	if s.model == nil {
		return
	}
	for pause := time.Duration(0); wait.Sleep(ctx, pause); {
		pause = s.embedScopes(ctx)
	}
}

// embedScopes gives each scope a turn, and returns how long to pause before the next round.
func (s *Service) embedScopes(ctx context.Context) (pause time.Duration) {
	var advanced bool
	var looking time.Duration
	for after := ""; ; {
		start := time.Now()
		next, err := releasedTools.Salvage(ctx, s.gate.Store, storage.Query{After: after, Limit: 1})
		s.report(ctx, contracts.Namespace{}, err)
		if len(next) == 0 {
			break
		}
		tenant, rest, _ := strings.Cut(next[0].Key.ID, "/")
		scope, _, _ := strings.Cut(rest, "/")
		in := contracts.Namespace{Tenant: tenant, Scope: scope}
		for range batchesPerTurn {
			var done bool
			done, err = s.embedBatch(ctx, in)
			if !done {
				break
			}
			advanced = true
		}
		s.report(ctx, in, err)
		if err == nil { // a failure may have waited for the model
			looking += time.Since(start)
		}
		after = max(tenant+"/"+scope+"0", next[0].Key.ID) // 0 is the character after the slash
	}
	if advanced {
		return 0
	}
	// The more scopes there are, the less often an idle server looks through them.
	return min(max(time.Second/2, 20*looking), maxRetryDelay)
}

func (s *Service) report(ctx context.Context, in contracts.Namespace, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, storage.ErrConflict) {
		const message = "embedding tools failed, and will be tried again"
		s.gate.Log.WarnContext(ctx, message, "tenant", in.Tenant, "scope", in.Scope, "error", err)
	}
}

// embedBatch embeds a scope's next few listings, if it has any and no other server is at it.
func (s *Service) embedBatch(ctx context.Context, in contracts.Namespace) (done bool, err error) {
	store := s.gate.Store
	// A damaged job starts again, and skips what is embedded.
	job, err := embeddingJobs.SalvageOne(ctx, store, in, s.model.key())
	if err != nil {
		return false, err
	}
	query := byRank(in, "", job.Value.Cursor)
	query.Limit = textsPerBatch
	changed, err := listings.Salvage(ctx, store, query)
	if len(changed) == 0 || s.gate.Paused(ctx, in.Tenant) {
		return false, err
	}
	if now, err := storage.Now(ctx, store); err != nil || job.Due.After(now) {
		return false, err
	}
	job.Value.Model = s.model.Model()
	held, err := lease.Claim(ctx, store, job.Row, leaseTerm)
	if err != nil {
		return false, err
	}
	var rows []storage.Row[embedding]
	err = held.Hold(ctx, func(ctx context.Context) (err error) {
		rows, err = s.embedListings(ctx, in, storage.Undamaged(changed))
		return err
	}, nil)
	next := job.Value
	if err == nil {
		next, err = next.advance(changed[len(changed)-1].Rank, rows)
	}
	if err != nil {
		held.Row.Value.Failures++
		// Even at a shutdown, so that the next server need not wait out the term.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = held.Postpone(ctx, min(time.Second<<min(job.Value.Failures, 10), maxRetryDelay))
		return false, err
	}
	err = held.Finish(ctx, func(tx *storage.Tx) (embeddingJob, error) {
		for _, row := range rows {
			row.Put(tx)
		}
		return next, nil
	})
	return err == nil, err
}

func (j embeddingJob) advance(cursor string, rows []storage.Row[embedding]) (embeddingJob, error) {
	for _, row := range rows {
		if size := len(row.Value.Vector); j.Dimensions == 0 {
			j.Dimensions = size
		} else if size != j.Dimensions {
			const changed = "the vectors of %q had %d numbers, and now have %d: give a changed model another name"
			return j, fmt.Errorf(changed, j.Model, j.Dimensions, size)
		}
	}
	j.Cursor, j.Failures = cursor, 0
	return j, nil
}

// embedListings returns a row to store for each listing whose text has no vector yet.
func (s *Service) embedListings(
	ctx context.Context, in contracts.Namespace, changed []storage.Row[listing],
) (rows []storage.Row[embedding], err error) {
	var wanted []storage.Row[embedding]
	var texts []string
	for _, listed := range changed {
		row, err := embeddings.SalvageOne(ctx, s.gate.Store, in, s.model.key()+"/"+listed.Key.ID)
		if err != nil {
			return nil, err
		}
		if text := listed.Value.textDigest(); !listed.Value.Withdrawn && row.Value.Text != text {
			row.Value = embedding{Model: s.model.Model(), Tool: listed.Key.ID, Text: text}
			row.Rank = s.model.key() + "/" + listed.Rank
			wanted, texts = append(wanted, row.Row), append(texts, listed.Value.text())
		}
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	vectors, err := s.model.embed(ctx, backgroundTimeout, texts...)
	if errors.Is(err, ErrTextRefused) {
		vectors, err = s.model.embedEach(ctx, texts)
	}
	for i, v := range vectors {
		if v.Exists() {
			wanted[i].Value.Vector = v.Bytes()
			rows = append(rows, wanted[i])
			continue
		}
		const message = "the embedding model refuses a tool's text, so only its words will find it"
		s.gate.Log.WarnContext(ctx, message, "tenant", in.Tenant, "scope", in.Scope, "tool", wanted[i].Value.Tool)
	}
	return rows, err
}

// embedEach keeps one text that the model refuses from stopping the rest. It gives that text no vector.
func (m *model) embedEach(ctx context.Context, texts []string) ([]vector.Vector, error) {
	vectors := make([]vector.Vector, len(texts))
	for i, text := range texts {
		// Some servers answer so when they are broken, and then no text is at fault.
		if _, err := m.embed(ctx, backgroundTimeout, probeText); err != nil {
			return nil, err
		}
		for start := []rune(text); ; start = start[:len(start)/2] {
			one, err := m.embed(ctx, backgroundTimeout, string(start))
			if err == nil {
				vectors[i] = one[0]
			} else if !errors.Is(err, ErrTextRefused) {
				return nil, err
			}
			if err == nil || len(start) <= shortText {
				break
			}
		}
	}
	return vectors, nil
}
