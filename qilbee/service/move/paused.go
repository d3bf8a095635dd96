package move

import (
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	releases "github.com/qilbee-tools/platform/qilbee/service/release"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

// moveUnlessPaused is moveTool for a move of all tenants, which must not wait for one that is suspended.
func (s *Service) moveUnlessPaused(
	ctx context.Context, address releases.Address, memory *passMemory, since time.Time,
) (outcome contracts.MoveOutcome, err error) {
	err = lease.Pause(s.gate.Paused).Do(ctx, address.Tenant, func(ctx context.Context) (err error) {
		outcome, err = s.moveTool(ctx, address, memory, since)
		return err
	})
	if errors.Is(err, lease.ErrPaused) {
		return s.moveOnResumption(ctx, address)
	}
	return outcome, err
}

// moveOnResumption leaves a tool that needs a move to a job of its own tenant.
func (s *Service) moveOnResumption(ctx context.Context, address releases.Address) (contracts.MoveOutcome, error) {
	outcome := contracts.MoveOutcome{Namespace: address.Namespace, Tool: address.Tool}
	if standing, err := s.gate.Standing(ctx, address.Tenant); err != nil || standing.Gone() {
		return outcome, err
	}
	err := storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		tool, err := s.catalog.Tool(ctx, address.Namespace, address.Tool)
		current := tool.Value.Release
		if err != nil || current == nil || tool.Value.Archived != nil {
			return err
		}
		if outdated, err := s.IsOutdated(ctx, nil, address.Namespace, *current); err != nil || !outdated {
			return err
		}
		outcome.Release, outcome.Code = current.Number, contracts.Forbidden
		outcome.Reason = "its tenant is suspended, so it is moved when that is resumed"
		return s.AfterRelease(ctx, tx, address.Namespace, *current)
	})
	if storage.IsDamage(err) {
		outcome.Code, outcome.Reason, err = contracts.Internal, "its records are damaged: run qilbeed check", nil
	}
	return outcome, err
}
