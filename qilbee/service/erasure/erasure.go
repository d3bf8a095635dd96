// Package erasure erases calls' inputs and results, on request or by age (S3).
// Each service that keeps copies of them sweeps its own records. This one erases
// the calls themselves, authorises the work, and does it in batches.
package erasure

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	erasures storage.Table[job] = "erasure"

	jobTerm       = 30 * time.Second
	jobsPerServer = 4
	pollInterval  = 50 * time.Millisecond
)

// Gateway is what an erasure needs of the service that runs calls.
type Gateway interface {
	// Visible loads a call, unless it is hidden from the permit's holder.
	Visible(ctx context.Context, permit access.Permit, id string) (invocation.Invocation, error)
	// Collect has an executor drop the next page of results that the store has. It returns "" after the last.
	Collect(ctx context.Context, executor, after string) (last string, err error)
}

// Service is safe for concurrent use. Each method but Run authorises its caller.
type Service struct {
	gate    access.Gate
	store   storage.Store
	gateway Gateway
	// sweeps are allCalls, and then a round of the copies.
	sweeps []Sweep
	wake   chan struct{}
}

// New returns the service, given the sweeps of all that keep cases. Erasure
// and retention advance only while some server Runs one.
func New(gate access.Gate, gateway Gateway, cases ...[]Sweep) *Service {
	s := &Service{gate: gate, store: gate.Store, gateway: gateway, wake: make(chan struct{}, 1)}
	// Calls of cases come next, when the work that makes them has been waited for, and then their files.
	s.sweeps = slices.Concat(
		[]Sweep{s.allCalls()},
		slices.Concat(cases...),
		s.caseCalls(),
		[]Sweep{s.releaseCases, s.awaitRemovals},
	)
	return s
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
	if err != nil {
		return contracts.Erasure{}, err
	}
	if err := cmp.Or(contracts.CheckID(id), checkRequest(request)); err != nil {
		return contracts.Erasure{}, err
	}
	if standing, err := s.gate.Standing(ctx, tenant); err != nil || standing.Gone() {
		return contracts.Erasure{}, cmp.Or(err, contracts.NotFound.Errorf("tenant %s was deleted", tenant))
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
	err := s.eraseCall(ctx, b, permit, e.Invocation)
	return job{Erasure: e, Target: b.Target}.with(b.findings).atRound(e.Scope, tx.Now), err
}

// Erasure reads an erasure, after waiting a while for it to end.
func (s *Service) Erasure(
	ctx context.Context, caller contracts.Principal, tenant, id string, timeout time.Duration,
) (contracts.Erasure, error) {
	if err := cmp.Or(contracts.CheckTenant(tenant), contracts.CheckID(id)); err != nil {
		return contracts.Erasure{}, err
	}
	return wait.Poll(ctx, timeout, pollInterval, func() (none contracts.Erasure, ended bool, _ error) {
		row, unread := erasures.Find(ctx, s.store, contracts.Namespace{Tenant: tenant}, id)
		// Who may read it depends on its scope. Only the whole tenant's administrator learns that there is none.
		in := contracts.Namespace{Tenant: tenant, Scope: row.Value.Erasure.Scope}
		if _, err := s.gate.Administer(ctx, caller, in, "erasure.read"); err != nil {
			return none, false, err
		}
		return row.Value.Erasure, row.Value.Erasure.Ended(), unread
	})
}
