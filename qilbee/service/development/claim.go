package development

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// queue is each tenant's. An entry has a rank while its development waits for a worker.
	queue  storage.Table[location]                  = "development_queue"
	claims storage.Table[access.Answered[location]] = "development_claim"
	// workers holds when a worker last asked for work, by scope or for all of a tenant's.
	workers storage.Table[time.Time] = "development_worker"

	// A worker is taken to be there for this long after it was last heard from.
	workerTimeout = 45 * time.Second
	// longestClaimWait is short enough that a waiting worker does not time out.
	longestClaimWait = 25 * time.Second
)

// location says where in its tenant a development is.
type location struct {
	Scope string `json:"scope"`
	ID    string `json:"id"`
	Fence int    `json:"fence,omitzero"`
}

func (s *Service) enqueue(ctx context.Context, tx *storage.Tx, d contracts.Development, waits bool) error {
	entry, err := queue.SalvageOne(ctx, s.store, contracts.Namespace{Tenant: d.Tenant}, d.Scope+"/"+d.ID)
	if err != nil {
		return err
	}
	entry.Value, entry.Rank = location{Scope: d.Scope, ID: d.ID}, ""
	if waits {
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
	s.noteWorker(ctx, permit.Caller)
	timeout := time.Duration(min(max(request.WaitMS, 0), longestClaimWait.Milliseconds())) * time.Millisecond
	return wait.Poll(ctx, timeout, pollInterval, func() (contracts.Claim, bool, error) {
		if err := s.gate.CheckStanding(ctx, caller); err != nil { // it may have changed during the wait
			return contracts.Claim{}, false, err
		}
		claim, err := s.tryClaim(ctx, permit, id, time.Duration(term)*time.Millisecond)
		return claim, claim.Development != nil, err
	})
}

func (s *Service) tryClaim(
	ctx context.Context, permit access.Permit, id string, term time.Duration,
) (claim contracts.Claim, err error) {
	worker, name := permit.Caller, access.PrefixedID{Prefix: permit.Caller.Subject + " ", ID: id}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		claim = contracts.Claim{}
		asked, err := access.FindAnswerUnder(ctx, s.store, claims, permit, name, worker.Scopes)
		if err != nil {
			return err
		}
		if at := asked.Value.Answer; asked.Exists() {
			in := contracts.Namespace{Tenant: worker.Tenant, Scope: at.Scope}
			claimed, err := developments.Find(ctx, s.store, in, at.ID)
			claim = contracts.Claim{Development: &claimed.Value, Fence: at.Fence}
			return err
		}
		waiting, err := s.oldestWaiting(ctx, worker)
		if err != nil || !waiting.Exists() {
			return err
		}
		d, err := s.stage(ctx, tx, waiting, development.Claim{Worker: worker.Subject, Term: term})
		claim = contracts.Claim{Development: &d, Fence: d.Lease.Fence}
		asked.Value.Answer = location{d.Scope, d.ID, d.Lease.Fence}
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
			in := contracts.Namespace{Tenant: worker.Tenant, Scope: scope}
			found, err := developments.SalvageOne(ctx, s.store, in, id)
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
		s.noteWorker(ctx, caller)
	}
	return d, err
}

// noteWorker notes that a worker is there. Only advice rests on that, so it ignores a failure.
func (s *Service) noteWorker(ctx context.Context, worker contracts.Principal) {
	tx, err := storage.Begin(ctx, s.store)
	if err != nil {
		return
	}
	stale := false
	for _, scope := range contracts.Union(worker.Scopes) {
		seen, err := workers.SalvageOne(ctx, s.store, contracts.Namespace{Tenant: worker.Tenant}, scope)
		if err != nil {
			return
		}
		if tx.Now.Sub(seen.Value) > workerTimeout/4 {
			seen.Value, stale = tx.Now, true
			seen.Put(tx)
		}
	}
	if stale {
		_ = tx.Attempt(ctx, s.store)
	}
}

func (s *Service) hasWorker(ctx context.Context, in contracts.Namespace) (bool, error) {
	now, err := storage.Now(ctx, s.store)
	if err != nil {
		return false, err
	}
	for _, scope := range []string{in.Scope, contracts.AllScopes} {
		seen, err := workers.SalvageOne(ctx, s.store, contracts.Namespace{Tenant: in.Tenant}, scope)
		if err != nil || now.Sub(seen.Value) < workerTimeout {
			return err == nil, err
		}
	}
	return false, nil
}
