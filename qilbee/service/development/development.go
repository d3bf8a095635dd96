// Package development keeps requests for tools and repairs, leases them to workers,
// and tests their candidates. It calls no model.
// The rules are in the pure package of the same name.
package development

import (
	"context"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/qilbee/service/briefing"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/qilbee/service/developmentlist"
	"github.com/qilbee-tools/platform/qilbee/service/meter"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/repaircheck"
	"github.com/qilbee-tools/platform/qilbee/service/replay"
	"github.com/qilbee-tools/platform/qilbee/service/suite"
	"github.com/qilbee-tools/platform/qilbee/service/toolsecret"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	developments = developmentlist.Developments
	// briefs and details hold payloads, and so are apart from the receipts.
	briefs  storage.Table[contracts.Brief]         = "development_brief"
	details storage.Table[contracts.AttemptDetail] = "development_attempt"

	jobTerm       = 10 * time.Second
	jobsPerServer = 8
	pollInterval  = 100 * time.Millisecond
)

type row = storage.Row[contracts.Development]

// Service is safe for concurrent use. The methods that take a caller authorise it.
type Service struct {
	gate     access.Gate
	store    storage.Store
	registry registry.Registry
	briefing briefing.Writer
	calls    Calls
	checker  repaircheck.Checker
	tester   lease.Waker
}

// New returns the service. Candidates are tested, and leases lapse, only while some server Runs one.
func New(tools registry.Registry, secrets toolsecret.Service, calls Calls, replays *replay.Service) *Service {
	return &Service{
		gate: tools.Gate, store: tools.Gate.Store, registry: tools, calls: calls, tester: make(lease.Waker, 1),
		briefing: briefing.Writer{Registry: tools, Secrets: secrets, Calls: calls},
		checker:  repaircheck.Checker{Catalog: tools.Catalog(), Secrets: secrets, Replays: replays},
	}
}

// Run does the background work until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var ticking sync.WaitGroup
	defer ticking.Wait()
	ticking.Go(func() {
		lease.Runner[contracts.Development]{
			Store: s.store, Table: developments, Work: s.tick, Paused: s.gate.Paused,
			Term: jobTerm, Parallel: jobsPerServer, Log: s.gate.Log,
		}.Run(ctx)
	})
	lease.Runner[test]{
		Store: s.store, Table: tests, Work: s.test, Wake: s.tester, Paused: s.gate.Paused,
		Term: jobTerm, Parallel: jobsPerServer, Log: s.gate.Log,
	}.Run(ctx)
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
		next, err = s.stage(ctx, tx, current, event)
		if also != nil && next.Revision != current.Value.Revision {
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
	meter.NoteTokens(tx, before, next)
	waited, waits := before.State == contracts.DevelopmentRequested, next.State == contracts.DevelopmentRequested
	if waits != waited {
		err = s.enqueue(ctx, tx, next, waits)
	}
	if err != nil || !changed || next.State != contracts.DevelopmentSucceeded {
		return next, err
	}
	brief, err := briefs.Find(ctx, s.store, next.Namespace, next.ID)
	if err != nil {
		return next, err
	}
	added := brief.Value.Cases[len(brief.Value.Cases)-brief.Value.Added:]
	return next, suite.Records{Store: s.store, In: next.Namespace}.Attach(ctx, tx, next.Tool, next.Candidate, added)
}

// Calls is how the service runs code, and reads the call that a repair is for.
type Calls interface {
	caserun.Invoker
	briefing.Calls
}

// target names the development that a request is about.
type target struct{ scope, id string }

// authorise wants the caller to have one of some capabilities, and then the ID to be well formed.
func (s *Service) authorise(
	ctx context.Context, caller contracts.Principal, t target, action string, anyOf ...contracts.Capability,
) (access.Permit, error) {
	permit, err := s.gate.InScope(ctx, caller, t.scope, action, anyOf...)
	if err != nil {
		return permit, err
	}
	return permit, contracts.CheckID(t.id)
}

// Cancel asks that a development stop. Its requester may, and so may a holder of resolve.
func (s *Service) Cancel(
	ctx context.Context, caller contracts.Principal, scope, id string,
) (contracts.Development, error) {
	permit, err := s.authorise(
		ctx, caller, target{scope, id}, "development.cancel", contracts.CanDevelop, contracts.CanResolve,
	)
	if err != nil {
		return contracts.Development{}, err
	}
	found, err := developments.Find(ctx, s.store, permit.In, id)
	if err == nil && found.Value.RequestedBy != caller.Subject {
		err = s.gate.Require(ctx, permit, contracts.CanResolve)
	}
	if err != nil {
		return contracts.Development{}, err
	}
	audit := func(tx *storage.Tx) { permit.Audit(tx, id, nil) }
	return s.record(ctx, permit.In, id, development.Cancel{By: caller.Subject}, audit)
}

// Resolve closes a development that is pending_or_unknown.
func (s *Service) Resolve(
	ctx context.Context, caller contracts.Principal, scope, id string, request contracts.ResolveRequest,
) (contracts.Development, error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "development.resolve", contracts.CanResolve)
	if err != nil {
		return contracts.Development{}, err
	}
	audit := func(tx *storage.Tx) { permit.Audit(tx, id, map[string]string{"reason": request.Reason}) }
	return s.record(ctx, permit.In, id, development.Resolve{By: caller.Subject, Reason: request.Reason}, audit)
}
