// Package move takes released tools off retired profiles: it rebuilds each artifact on the profile's
// successor, has that evaluated, and releases it if it does as well. Package profile says which the successor is.
package move

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/evaluation"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	releases "github.com/qilbee-tools/platform/qilbee/service/release"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// Moves belong to no tenant. An outcome's ID is its move's, a slash and the tool's address.
	moves        storage.Table[moveJob]               = "move"
	moveOutcomes storage.Table[contracts.MoveOutcome] = "move_outcome"

	leaseTerm      = 10 * time.Second
	pollInterval   = 40 * time.Millisecond
	movesPerServer = 4
)

var everywhere contracts.Namespace

type moveJob struct {
	contracts.Move
	// After is the address of the last tool that has been dealt with.
	After string `json:"after,omitzero"`
}

// Service is safe for concurrent use. The methods that take a caller authorise it.
type Service struct {
	gate        access.Gate
	store       storage.Store
	registry    registry.Registry
	catalog     registry.Catalog
	records     evalstore.Records
	evaluations *evaluation.Service
	releases    *releases.Service
}

// New returns the service. Moves advance only while some server Runs one.
func New(tools registry.Registry, evaluations *evaluation.Service, released *releases.Service) *Service {
	store := tools.Gate.Store
	return &Service{tools.Gate, store, tools, tools.Catalog(), evalstore.Records{Store: store}, evaluations, released}
}

// Run carries out due moves until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var late sync.WaitGroup
	defer late.Wait()
	late.Go(func() {
		lease.Runner[struct{}]{
			Store: s.store, Table: lateMoves, Work: s.moveLate, Term: leaseTerm, Parallel: toolsAtOnce, Log: s.gate.Log,
			Paused: s.gate.Paused,
		}.Run(ctx)
	})
	lease.Runner[moveJob]{
		Store: s.store, Table: moves, Work: s.moveAll, Term: leaseTerm, Parallel: movesPerServer, Log: s.gate.Log,
	}.Run(ctx)
}

// Start retires profiles, and starts a pass that moves the tools of all retired
// ones, once for this ID. The pass goes on in the background.
func (s *Service) Start(
	ctx context.Context, caller contracts.Principal, id string, request contracts.MoveRequest,
) (contracts.Move, error) {
	var job storage.Row[moveJob]
	permit, err := s.authorise(ctx, caller, "profile.move", id)
	if err != nil {
		return contracts.Move{}, err
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) (err error) {
		job, err = moves.Get(ctx, s.store, everywhere, id)
		same := job.Value.RequestedBy == caller.Subject && slices.Equal(job.Value.Profiles, request.Profiles)
		if job.Exists() && !same {
			return contracts.IdempotencyConflict.Errorf("ID %q was already used for another request", id)
		}
		if err != nil || job.Exists() {
			return err
		}
		job.Value.Move = contracts.Move{ID: id, MoveRequest: request, RequestedBy: caller.Subject, StartedAt: tx.Now}
		job.Due = tx.Now
		job.Put(tx)
		permit.Audit(tx, id, nil)
		retiring := permit
		retiring.Action = "profile.retire"
		check := func(to contracts.Profile) error { return s.checkRunnable(ctx, to) }
		return s.registry.Profiles.StageReplacements(ctx, tx, retiring, request.Profiles, check)
	})
	return job.Value.Move, err
}

func (s *Service) authorise(ctx context.Context, caller contracts.Principal, action, id string) (access.Permit, error) {
	permit, err := s.gate.AsOperator(ctx, caller, action, contracts.CanExecutorAdmin)
	if err != nil {
		return permit, err
	}
	return permit, contracts.CheckID(id)
}

func (s *Service) checkRunnable(ctx context.Context, to contracts.Profile) error {
	switch err := s.registry.Executors.CheckAvailable(ctx, to.Spec); {
	case errors.Is(err, contracts.NoExecutor):
		const none = "no active, healthy executor can run %s, on %s: register one first"
		return contracts.NoExecutor.Errorf(none, to.Name, to.Spec.Runtime)
	case !errors.Is(err, contracts.Overloaded):
		return err
	}
	return nil
}

// Get reads a move, after waiting a while for it to finish.
func (s *Service) Get(
	ctx context.Context, caller contracts.Principal, id string, timeout time.Duration,
) (contracts.Move, error) {
	if _, err := s.authorise(ctx, caller, "move.read", id); err != nil {
		return contracts.Move{}, err
	}
	return wait.Poll(ctx, timeout, pollInterval, func() (contracts.Move, bool, error) {
		job, err := moves.Find(ctx, s.store, everywhere, id)
		return job.Value.Move, !job.Value.FinishedAt.IsZero(), err
	})
}

// Outcomes lists the tools that a move has moved or left behind. A reason can
// quote a tenant's code, so the operator gets those of its own tenant alone.
func (s *Service) Outcomes(
	ctx context.Context, caller contracts.Principal, id string, request contracts.PageRequest,
) (contracts.Page[contracts.MoveOutcome], error) {
	if _, err := s.Get(ctx, caller, id, 0); err != nil {
		return contracts.Page[contracts.MoveOutcome]{}, err
	}
	page, err := moveOutcomes.Page(ctx, s.store, storage.Query{Prefix: id + "/"}, request)
	for i, outcome := range page.Items {
		if outcome.Tenant != caller.Tenant || !caller.Can(contracts.CanRead) {
			page.Items[i].Reason = ""
		}
	}
	return page, err
}
