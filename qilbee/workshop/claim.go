package workshop

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// queue is each tenant's. An entry has a rank while its development waits for a worker.
	queue  storage.Table[place]                  = "development_queue"
	claims storage.Table[access.Answered[place]] = "development_claim"
	// sightings holds when a worker last asked for work, by scope or for all of a tenant's.
	sightings storage.Table[time.Time] = "development_worker"

	// A worker is taken to be there for this long after it was last heard from.
	attendance = 45 * time.Second
	// longestClaimWait is short enough that a waiting worker stays in attendance.
	longestClaimWait = 25 * time.Second
)

type place struct {
	Scope string `json:"scope"`
	ID    string `json:"id"`
	Fence int    `json:"fence,omitzero"`
}

func (s *Service) enqueue(ctx context.Context, tx *storage.Tx, d contracts.Development, waits bool) error {
	entry, err := queue.SalvageOne(ctx, s.store, contracts.Namespace{Tenant: d.Tenant}, d.Scope+"/"+d.ID)
	if err != nil {
		return err
	}
	if entry.Value, entry.Rank = (place{Scope: d.Scope, ID: d.ID}), ""; waits {
		entry.Rank = storage.Rank(d.History[0].At)
	}
	entry.Put(tx)
	return nil
}

// Claim leases the oldest waiting development to the caller, once for this ID, after waiting a while for one.
func (s *Service) Claim(
	ctx context.Context, caller contracts.Principal, id string, request contracts.ClaimRequest,
) (contracts.Claim, error) {
	permit := access.Permit{In: contracts.Namespace{Tenant: caller.Tenant}, Caller: caller, Action: "development.claim"}
	err := s.gate.Require(ctx, permit, contracts.CanReport)
	if err == nil && request.Scope != "" {
		_, err = s.gate.InScope(ctx, caller, request.Scope, permit.Action, contracts.CanReport)
		permit.Caller.Scopes = []string{request.Scope}
	}
	term := cmp.Or(request.LeaseMS, 30_000)
	if err == nil && (term < 1000 || term > 600_000) {
		err = contracts.InvalidRequest.Errorf("a lease is from 1000 to 600000 ms")
	}
	if err != nil {
		return contracts.Claim{}, err
	}
	s.sight(ctx, permit.Caller)
	wait := time.Duration(min(max(request.WaitMS, 0), longestClaimWait.Milliseconds())) * time.Millisecond
	for deadline := time.Now().Add(wait); ; {
		claim, err := s.tryClaim(ctx, permit, id, time.Duration(term)*time.Millisecond)
		if err != nil || claim.Development != nil || !sleep(ctx, deadline) {
			return claim, err
		}
	}
}

func (s *Service) tryClaim(
	ctx context.Context, permit access.Permit, id string, term time.Duration,
) (claim contracts.Claim, err error) {
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		claim = contracts.Claim{}
		asked, err := access.RecallUnder(
			ctx, s.store, claims, permit, permit.Caller.Subject+" ", id, permit.Caller.Scopes,
		)
		var current row
		if at := asked.Value.Answer; asked.Exists() && err == nil {
			current, err = developments.Find(
				ctx, s.store, contracts.Namespace{Tenant: permit.In.Tenant, Scope: at.Scope}, at.ID,
			)
			claim = contracts.Claim{Development: &current.Value, Fence: at.Fence}
			return err
		}
		if err == nil {
			current, err = s.oldestWaiting(ctx, permit.Caller)
		}
		if err != nil || !current.Exists() {
			return err
		}
		d, err := s.stage(ctx, tx, current, development.Claim{Worker: permit.Caller.Subject, Term: term})
		claim, asked.Value.Answer = contracts.Claim{
			Development: &d,
			Fence:       d.Lease.Fence,
		}, place{
			d.Scope,
			d.ID,
			d.Lease.Fence,
		}
		asked.Put(tx)
		return err
	})
	return claim, err
}

func (s *Service) oldestWaiting(ctx context.Context, worker contracts.Principal) (row, error) {
	for query := (storage.Query{Index: storage.ByRank, Tenant: worker.Tenant, Limit: 100}); ; {
		entries, err := queue.Salvage(ctx, s.store, query)
		if err != nil || len(entries) == 0 {
			return row{}, err
		}
		for _, entry := range entries {
			query.After = entry.Rank
			// From the key, so that a damaged entry hides no development.
			scope, id, _ := strings.Cut(entry.Key.ID, "/")
			if !worker.Reaches(scope) {
				continue
			}
			found, err := developments.SalvageOne(
				ctx, s.store, contracts.Namespace{Tenant: worker.Tenant, Scope: scope}, id,
			)
			if err != nil || found.Value.State == contracts.DevelopmentRequested {
				return found.Row, err
			}
		}
	}
}

// Renew starts the term of the caller's lease again, and so shows it any cancel.
func (s *Service) Renew(
	ctx context.Context, caller contracts.Principal, scope, id string, request contracts.RenewalRequest,
) (contracts.Development, error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "development.renew", contracts.CanReport)
	if err != nil {
		return contracts.Development{}, err
	}
	d, err := s.record(ctx, permit.In, id, development.Renew{Worker: caller.Subject, Fence: request.Fence}, nil)
	if err == nil {
		s.sight(ctx, caller)
	}
	return d, err
}

// sight notes that a worker is there. Only advice rests on that, so a failure is let pass.
func (s *Service) sight(ctx context.Context, worker contracts.Principal) {
	tx, err := storage.Begin(ctx, s.store)
	stale := false
	for _, scope := range contracts.Union(worker.Scopes) {
		seen, errSeen := sightings.SalvageOne(ctx, s.store, contracts.Namespace{Tenant: worker.Tenant}, scope)
		if err = cmp.Or(err, errSeen); tx.Now.Sub(seen.Value) > attendance/4 {
			seen.Value, stale = tx.Now, true
			seen.Put(tx)
		}
	}
	if err == nil && stale {
		_ = tx.Attempt(ctx, s.store)
	}
}

func (s *Service) attended(ctx context.Context, in contracts.Namespace) (bool, error) {
	now, errNow := storage.Now(ctx, s.store)
	here, errHere := sightings.SalvageOne(ctx, s.store, contracts.Namespace{Tenant: in.Tenant}, in.Scope)
	anywhere, errAnywhere := sightings.SalvageOne(
		ctx, s.store, contracts.Namespace{Tenant: in.Tenant}, contracts.AllScopes,
	)
	return min(now.Sub(here.Value), now.Sub(anywhere.Value)) < attendance, cmp.Or(errNow, errHere, errAnywhere)
}
