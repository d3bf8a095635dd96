// Package workshop keeps requests for tools and repairs, leases them to workers,
// and tests their candidates. The rules are in package development. No model is called here.
package workshop

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/qilbee/publication"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/toolsecret"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	developments = registry.Developments
	// briefs and details hold payloads, and so are apart from the receipts.
	briefs  storage.Table[contracts.Brief]         = "development_brief"
	details storage.Table[contracts.AttemptDetail] = "development_attempt"

	jobTerm      = 10 * time.Second
	pollInterval = 100 * time.Millisecond
)

type row = storage.Row[contracts.Development]

// Calls is how the workshop runs code, and reads the call that a repair is for.
type Calls interface {
	caserun.Invoker
	// CallWithInput returns a final call that is not hidden, with its input, if the caller may read it.
	// It makes tx fail if the call is erased first.
	CallWithInput(
		ctx context.Context, tx *storage.Tx, caller contracts.Principal, scope, id string,
	) (contracts.Receipt, json.RawMessage, error)
}

// Service is safe for concurrent use. Each method but Run authorises its caller.
type Service struct {
	gate     access.Gate
	store    storage.Store
	registry registry.Registry
	suites   *publication.Service
	secrets  toolsecret.Keeper
	calls    Calls
	wake     chan struct{}
}

// New returns the service. Candidates are tested, and leases lapse, only while some server Runs one.
func New(tools registry.Registry, suites *publication.Service, secrets toolsecret.Keeper, calls Calls) *Service {
	return &Service{
		gate:     tools.Gate,
		store:    tools.Gate.Store,
		registry: tools,
		suites:   suites,
		secrets:  secrets,
		calls:    calls,
		wake:     make(chan struct{}, 1),
	}
}

// Run does the background work until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var runners sync.WaitGroup
	runners.Go(func() {
		lease.Runner[contracts.Development]{
			Store:    s.store,
			Table:    developments,
			Term:     jobTerm,
			Parallel: 8,
			Work:     s.tick,
			Log:      s.gate.Log,
		}.Run(ctx)
	})
	runners.Go(func() {
		lease.Runner[test]{
			Store:    s.store,
			Table:    tests,
			Term:     jobTerm,
			Parallel: testsPerServer,
			Work:     s.test,
			Wake:     s.wake,
			Log:      s.gate.Log,
		}.Run(ctx)
	})
	runners.Wait()
}

func (s *Service) tick(ctx context.Context, job *lease.Lease[contracts.Development]) error {
	d := job.Row.Value
	_, err := s.record(ctx, d.Namespace, d.ID, development.Tick{}, nil)
	return err
}

// record applies an event and stores the result, with whatever else also stages when that is a change.
func (s *Service) record(
	ctx context.Context, in contracts.Namespace, id string, event development.Event, also func(*storage.Tx),
) (next contracts.Development, err error) {
	if err := contracts.CheckID(id); err != nil {
		return next, err
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		current, err := developments.Find(ctx, s.store, in, id)
		if err != nil {
			return err
		}
		if next, err = s.stage(ctx, tx, current, event); also != nil && next.Revision != current.Value.Revision {
			also(tx)
		}
		return err
	})
	return next, err
}

// stage applies an event, and stages all that follows from the new state.
func (s *Service) stage(
	ctx context.Context, tx *storage.Tx, current row, event development.Event,
) (contracts.Development, error) {
	before := current.Value
	next, changed, err := development.Apply(before, event, tx.Now)
	if err != nil || (!changed && current.Due.Equal(development.Due(next))) {
		return next, err
	}
	current.Value, current.Due = next, development.Due(next)
	current.Put(tx)
	if waits := next.State == contracts.DevelopmentRequested; waits != (before.State == contracts.DevelopmentRequested) {
		err = s.enqueue(ctx, tx, next, waits)
	}
	if next.State == contracts.DevelopmentSucceeded && changed {
		brief, errBrief := briefs.Find(ctx, s.store, next.Namespace, next.ID)
		cases := brief.Value.Cases
		err = cmp.Or(
			err,
			errBrief,
			s.suites.Attach(ctx, tx, next.Namespace, next.Tool, next.Candidate, cases[len(cases)-brief.Value.Added:]),
		)
	}
	return next, err
}
