// Package erasure erases calls' inputs and results, on request or by age (S3).
// Each service that keeps them, or copies of them, sweeps its own records; this
// one authorises the work, and carries it through in batches.
package erasure

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	erasures storage.Table[job] = "erasure"

	jobTerm       = 30 * time.Second
	jobsPerServer = 4
	pollInterval  = 50 * time.Millisecond
)

// Calls keeps the calls themselves.
type Calls interface {
	// EraseCall stages the erasure of a final call with its whole tree, and makes them the batch's target.
	EraseCall(ctx context.Context, b *Batch, permit access.Permit, id string) error
	// ExpireCall stages the erasure of a final call with those below it. A child is left to go with its parent.
	ExpireCall(ctx context.Context, b *Batch, id string) error
	// AllCalls sweeps every call that was reserved before the round began.
	AllCalls() Sweep
	// CaseCalls sweep the calls that ran the target's cases.
	CaseCalls() []Sweep
	// Collect has an executor drop the next page of results that the store has. It returns "" after the last.
	Collect(ctx context.Context, executor, after string) (last string, err error)
}

// Service is safe for concurrent use. Each method but Run authorises its caller.
type Service struct {
	gate  access.Gate
	store storage.Store
	calls Calls
	// sweeps are AllCalls, and then a round of the copies.
	sweeps []Sweep
	wake   chan struct{}
}

// New returns the service, given the sweeps of all that keep cases. Erasure
// and retention advance only while some server Runs one.
func New(gate access.Gate, calls Calls, cases ...[]Sweep) *Service {
	// Calls of cases come last, when the work that makes them has been waited for.
	sweeps := slices.Concat([]Sweep{calls.AllCalls()}, slices.Concat(cases...), calls.CaseCalls())
	return &Service{gate: gate, store: gate.Store, calls: calls, sweeps: sweeps, wake: make(chan struct{}, 1)}
}

// Run does the background work until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var retaining sync.WaitGroup
	defer retaining.Wait()
	retaining.Go(func() {
		lease.Runner[retention]{
			Store:    s.store,
			Table:    retentions,
			Term:     jobTerm,
			Parallel: jobsPerServer,
			Work:     s.expire,
			Log:      s.gate.Log,
		}.Run(ctx)
	})
	lease.Runner[job]{
		Store:    s.store,
		Table:    erasures,
		Term:     jobTerm,
		Parallel: jobsPerServer,
		Work:     s.work,
		Wake:     s.wake,
		Log:      s.gate.Log,
	}.Run(ctx)
}

// Erase starts an erasure under the caller's ID. A repeat returns the same one.
func (s *Service) Erase(
	ctx context.Context, caller contracts.Principal, tenant, id string, request contracts.ErasureRequest,
) (contracts.Erasure, error) {
	permit, err := s.gate.Administer(
		ctx, caller, contracts.Namespace{Tenant: tenant, Scope: request.Scope}, "erasure.start",
	)
	if err := cmp.Or(err, contracts.CheckID(id), checkRequest(request)); err != nil {
		return contracts.Erasure{}, err
	}
	var row storage.Row[job]
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) (err error) {
		row, err = erasures.Get(ctx, s.store, contracts.Namespace{Tenant: tenant}, id)
		switch first := row.Value.Erasure; {
		case err != nil:
			return err
		case !row.Exists():
		case first.ErasureRequest != request || first.RequestedBy != permit.Actor():
			return contracts.IdempotencyConflict.Errorf("ID %q was already used for another erasure", id)
		default:
			return nil
		}
		row.Value, err = s.start(ctx, tx, permit, contracts.Erasure{
			ID:             id,
			Tenant:         tenant,
			ErasureRequest: request,
			RequestedBy:    permit.Actor(),
			StartedAt:      tx.Now,
		})
		row.Due = tx.Now
		row.Put(tx)
		permit.AuditForBoth(tx, targetOf(row.Value.Erasure), map[string]string{"erasure": id})
		return err
	})
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return row.Value.Erasure, err
}

func checkRequest(r contracts.ErasureRequest) error {
	switch {
	case r == contracts.ErasureRequest{Everything: true}:
		return nil
	case r.Everything || r.Scope == "" || r.Invocation == "":
		return contracts.InvalidRequest.Errorf(`give either "scope" and "invocation", or "everything": true`)
	}
	return contracts.CheckReference(r.Invocation)
}

func targetOf(e contracts.Erasure) string { return cmp.Or(e.Invocation, "everything") }

// start erases a single call at once, which leaves only its copies to the job.
func (s *Service) start(ctx context.Context, tx *storage.Tx, permit access.Permit, e contracts.Erasure) (job, error) {
	if e.Everything {
		scope, err := access.ScopeAfter(ctx, s.store, e.Tenant, "")
		return job{Erasure: e, Target: Target{Everything: true}, At: position{Scope: scope, Since: tx.Now}}, err
	}
	b := newBatch(tx, permit.In)
	err := s.calls.EraseCall(ctx, b, permit, e.Invocation)
	return job{Erasure: e, Target: b.Target}.with(b.findings).atRound(e.Scope, tx.Now), err
}

// Erasure reads an erasure, after waiting a while for it to end.
func (s *Service) Erasure(
	ctx context.Context, caller contracts.Principal, tenant, id string, wait time.Duration,
) (contracts.Erasure, error) {
	if err := cmp.Or(contracts.CheckTenant(tenant), contracts.CheckID(id)); err != nil {
		return contracts.Erasure{}, err
	}
	for deadline := time.Now().Add(wait); ; {
		// Who may read it depends on its scope. One that does not exist is the whole tenant's affair.
		row, errFind := erasures.Find(ctx, s.store, contracts.Namespace{Tenant: tenant}, id)
		e := row.Value.Erasure
		_, err := s.gate.Administer(ctx, caller, contracts.Namespace{Tenant: tenant, Scope: e.Scope}, "erasure.read")
		if err := cmp.Or(err, errFind); err != nil {
			return contracts.Erasure{}, err
		}
		if e.Ended() || !time.Now().Before(deadline) {
			return e, nil
		}
		select {
		case <-time.After(min(pollInterval, time.Until(deadline))):
		case <-ctx.Done():
			return e, nil
		}
	}
}
