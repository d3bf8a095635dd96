package publication

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// Moves belong to no tenant. An outcome's ID is its move's, a slash and the tool's address.
	moves        storage.Table[moveJob]               = "move"
	moveOutcomes storage.Table[contracts.MoveOutcome] = "move_outcome"
)

var everywhere contracts.Namespace

type moveJob struct {
	contracts.Move
	// After is the address of the last tool that has been dealt with.
	After string `json:"after,omitzero"`
}

// Move retires profiles, and starts a pass that moves the tools of all retired
// ones, once for this ID. The pass goes on in the background.
func (s *Service) Move(
	ctx context.Context, caller contracts.Principal, id string, request contracts.MoveRequest,
) (contracts.Move, error) {
	var job storage.Row[moveJob]
	permit, err := s.gate.AsOperator(ctx, caller, "profile.move", contracts.CanExecutorAdmin)
	if err := cmp.Or(err, contracts.CheckID(id)); err != nil {
		return job.Value.Move, err
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) (err error) {
		job, err = moves.Get(ctx, s.store, everywhere, id)
		if job.Exists() &&
			(job.Value.RequestedBy != caller.Subject || !slices.Equal(job.Value.Profiles, request.Profiles)) {
			return contracts.IdempotencyConflict.Errorf("ID %q was already used for another request", id)
		}
		if err != nil || job.Exists() {
			return err
		}
		job.Value.Move, job.Due = contracts.Move{
			ID:          id,
			MoveRequest: request,
			RequestedBy: caller.Subject,
			StartedAt:   tx.Now,
		}, tx.Now
		job.Put(tx)
		permit.Audit(tx, id, nil)
		retiring := permit
		retiring.Action = "profile.retire"
		return s.registry.Profiles.StageReplacements(
			ctx,
			tx,
			retiring,
			request.Profiles,
			func(to contracts.Profile) error {
				return s.checkRunnable(ctx, to)
			},
		)
	})
	return job.Value.Move, err
}

func (s *Service) checkRunnable(ctx context.Context, to contracts.Profile) error {
	switch err := s.registry.Executors.CheckAvailable(ctx, to.Spec); {
	case errors.Is(err, contracts.NoExecutor):
		const none = "no active, healthy executor can run %s, on %s: register one first"
		return contracts.NoExecutor.Errorf(none, to.Name, to.Spec.Runtime.Name)
	case !errors.Is(err, contracts.Overloaded):
		return err
	}
	return nil
}

// MoveStatus reads a move, after waiting a while for it to finish.
func (s *Service) MoveStatus(
	ctx context.Context, caller contracts.Principal, id string, wait time.Duration,
) (contracts.Move, error) {
	_, err := s.gate.AsOperator(ctx, caller, "move.read", contracts.CanExecutorAdmin)
	if err := cmp.Or(err, contracts.CheckID(id)); err != nil {
		return contracts.Move{}, err
	}
	for deadline := time.Now().Add(wait); ; {
		job, err := moves.Find(ctx, s.store, everywhere, id)
		if err != nil || !job.Value.FinishedAt.IsZero() || !time.Now().Before(deadline) {
			return job.Value.Move, err
		}
		select {
		case <-time.After(decisionPoll):
		case <-ctx.Done():
			return job.Value.Move, nil
		}
	}
}

// MoveOutcomes lists the tools that a move has moved or left behind. A reason can
// quote a tenant's code, so the operator gets those of its own tenant alone.
func (s *Service) MoveOutcomes(
	ctx context.Context, caller contracts.Principal, id string, request contracts.PageRequest,
) (contracts.Page[contracts.MoveOutcome], error) {
	if _, err := s.MoveStatus(ctx, caller, id, 0); err != nil {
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
