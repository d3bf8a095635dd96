package search

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/vector"
	"github.com/qilbee-tools/platform/qilbee/service/catchup"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	textsPerBatch = 32
	leaseTerm     = 10 * time.Second
	maxRetryDelay = time.Minute
	// A text that is refused at this many characters is not refused for its length.
	shortText = 100
)

// Run embeds every scope's listings until ctx ends. It follows the listings, so it treats alike
// a new release, one from before the model was configured, and a change of model.
func (s *Service) Run(ctx context.Context) {
	if s.model != nil {
		catchup.Job{Store: s.gate.Store, Step: s.embedBatch, Report: s.report}.Run(ctx)
	}
}

func (s *Service) report(ctx context.Context, in contracts.Namespace, err error) {
	const message = "embedding tools failed, and will be tried again"
	s.gate.Log.WarnContext(ctx, message, "tenant", in.Tenant, "scope", in.Scope, "error", err)
}

// embedBatch embeds a scope's next few listings. It fails with storage.ErrConflict
// while another server is at it, and during the pause after a failure.
func (s *Service) embedBatch(ctx context.Context, in contracts.Namespace) error {
	store := s.gate.Store
	// A damaged job starts again, and skips what is embedded.
	job, err := embeddingJobs.SalvageOne(ctx, store, in, s.model.key())
	if err != nil {
		return err
	}
	query := byRank(in, "", job.Value.Cursor)
	query.Limit = textsPerBatch
	changed, err := listings.Salvage(ctx, store, query)
	if err != nil {
		return err
	}
	if len(changed) == 0 || s.gate.Paused(ctx, in.Tenant) {
		return catchup.ErrUpToDate
	}
	now, err := storage.Now(ctx, store)
	if err != nil {
		return err
	}
	if job.Due.After(now) {
		return storage.ErrConflict
	}
	job.Value.Model = s.model.Model()
	held, err := lease.Claim(ctx, store, job.Row, leaseTerm)
	if err != nil {
		return err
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
		return err
	}
	return held.Finish(ctx, func(tx *storage.Tx) (embeddingJob, error) {
		for _, row := range rows {
			row.Put(tx)
		}
		return next, nil
	})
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
