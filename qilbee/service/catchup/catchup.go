// Package catchup finds the scopes in which a job is behind the released tools.
//
// An idle round reads the same few records however many scopes there are: the latest changes, and the next
// part of a tour of all scopes. The tour finds what is left from before this server started, or from a suspension.
package catchup

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// releasedTools is package release's, which links this one. Its IDs, TENANT/SCOPE/TOOL, are the only
	// list of every scope that has a release. A rank starts with the time when the tool's listing last changed.
	releasedTools storage.Table[json.RawMessage] = "released_tool"

	roundInterval = time.Second / 2
	// commitTime is how long after its rank's time a change is looked for. One that lands later waits for the tour.
	commitTime     = 10 * time.Second
	changesPerScan = 200
	// scopesPerRound is how many scopes a round tours, and how many that failed it tries again.
	// A round that gets work done is followed at once by the next.
	scopesPerRound = 4
	// stepsPerTurn keeps a large scope from holding up the others.
	stepsPerTurn = 8
)

// ErrUpToDate from a Step is no failure: the scope has no work.
var ErrUpToDate = errors.New("the scope is up to date")

// Job is work that follows each scope's released tools.
type Job struct {
	Store storage.Store
	// Step does some of a scope's work. After a failure, a later round calls it again.
	Step func(ctx context.Context, in contracts.Namespace) error
	// Report is told of each failure.
	Report func(ctx context.Context, in contracts.Namespace, err error)
}

// Run works until ctx ends.
func (j Job) Run(ctx context.Context) {
	r := rounds{Job: j, behind: scopes{}, failed: scopes{}}
	for ctx.Err() == nil {
		r.report(ctx, contracts.Namespace{}, r.noteChanges(ctx))
		r.advanced = false
		for _, in := range slices.Collect(maps.Keys(r.behind)) {
			r.turn(ctx, in)
		}
		r.retry(ctx)
		r.report(ctx, contracts.Namespace{}, r.tour(ctx))
		if !r.advanced {
			wait.Sleep(ctx, roundInterval)
		}
	}
}

type scopes map[contracts.Namespace]bool

// rounds is what one server remembers between its rounds.
type rounds struct {
	Job
	// behind has the scopes that may have work, and failed those whose last step failed.
	behind, failed scopes
	// noted is when the changes were last read.
	noted time.Time
	// toured is the tour's place among releasedTools.
	toured string
	// advanced is whether this round has done any work.
	advanced bool
}

func (r *rounds) noteChanges(ctx context.Context) error {
	now, err := storage.Now(ctx, r.Store)
	if err != nil {
		return err
	}
	if r.noted.IsZero() {
		r.noted = now
	}
	query := storage.Query{Index: storage.ByRank, After: storage.Rank(r.noted.Add(-commitTime)), Limit: changesPerScan}
	for {
		changed, err := releasedTools.Salvage(ctx, r.Store, query)
		if err != nil {
			return err
		}
		for _, row := range changed {
			r.behind[scopeOf(row.Key)], query.After = true, row.Rank
		}
		if len(changed) < query.Limit {
			r.noted = now
			return nil
		}
	}
}

// retry picks at random, as a map's order does.
func (r *rounds) retry(ctx context.Context) {
	picked := make([]contracts.Namespace, 0, scopesPerRound)
	for in := range r.failed {
		picked = append(picked, in)
		if len(picked) == scopesPerRound {
			break
		}
	}
	for _, in := range picked {
		r.turn(ctx, in)
	}
}

func (r *rounds) tour(ctx context.Context) error {
	for range scopesPerRound {
		next, err := releasedTools.Salvage(ctx, r.Store, storage.Query{After: r.toured, Limit: 1})
		if err != nil {
			return err
		}
		if len(next) == 0 {
			r.toured = ""
			break
		}
		in := scopeOf(next[0].Key)
		r.turn(ctx, in)
		r.toured = max(in.Tenant+"/"+in.Scope+"0", next[0].Key.ID) // 0 is the character after the slash
	}
	return nil
}

// turn does some of a scope's work, and notes what is left.
func (r *rounds) turn(ctx context.Context, in contracts.Namespace) {
	delete(r.behind, in)
	delete(r.failed, in)
	for range stepsPerTurn {
		switch err := r.Step(ctx, in); {
		case errors.Is(err, ErrUpToDate):
			return
		case err != nil:
			r.failed[in] = true
			r.report(ctx, in, err)
			return
		}
		r.advanced = true
	}
	r.behind[in] = true
}

func scopeOf(releasedTool storage.Key) contracts.Namespace {
	tenant, rest, _ := strings.Cut(releasedTool.ID, "/")
	scope, _, _ := strings.Cut(rest, "/")
	return contracts.Namespace{Tenant: tenant, Scope: scope}
}

func (j Job) report(ctx context.Context, in contracts.Namespace, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, storage.ErrConflict) {
		j.Report(ctx, in, err)
	}
}
