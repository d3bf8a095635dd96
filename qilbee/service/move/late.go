package move

import (
	"context"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	releases "github.com/qilbee-tools/platform/qilbee/service/release"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

// lateMoves has a job for each tool that gained a release of a profile which was retired already.
const lateMoves storage.Table[struct{}] = "move_straggler"

// rollbackWait is how long one rollback request waits for its target to be evaluated on a new profile.
const rollbackWait = 20 * time.Second

// IsOutdated reports whether a release rests on a retired profile. tx, unless nil, guards against a retirement.
func (s *Service) IsOutdated(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, entry contracts.Release,
) (bool, error) {
	retired, err := s.registry.Profiles.Succession(ctx, tx, in.Tenant)
	if err != nil {
		return false, err
	}
	m := mover{Service: s, permit: moverPermit(in), retired: retired}
	return m.outdated(ctx, entry.Tool, entry.Artifact)
}

// AfterRelease has a new release moved if it rests on a retired profile, as
// a fallback may, or a publish that commits after a move has passed its tool.
func (s *Service) AfterRelease(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, entry contracts.Release,
) error {
	if outdated, err := s.IsOutdated(ctx, tx, in, entry); err != nil || !outdated {
		return err
	}
	job, err := lateMoves.Get(ctx, s.store, in, entry.Tool)
	job.Due = tx.Now
	job.Put(tx)
	return err
}

func (s *Service) moveLate(ctx context.Context, job *lease.Lease[struct{}]) error {
	var outcome contracts.MoveOutcome
	key := job.Row.Key
	address := releases.Address{Namespace: contracts.Namespace{Tenant: key.Tenant, Scope: key.Scope}, Tool: key.ID}
	err := job.Hold(ctx, func(ctx context.Context) (err error) {
		outcome, err = s.moveTool(ctx, address, new(passMemory), time.Time{})
		return err
	}, nil)
	if err != nil {
		return err
	}
	return job.Finish(ctx, func(tx *storage.Tx) (struct{}, error) {
		if outcome.Code != "" {
			return struct{}{}, s.stageLeftBehind(ctx, tx, outcome)
		}
		return struct{}{}, nil
	})
}

// MoveForRollback has the artifact to which a rollback would return accepted on its new profile.
func (s *Service) MoveForRollback(
	ctx context.Context, permit access.Permit, entry contracts.Release,
) (contracts.Evaluation, error) {
	m, err := s.newMover(ctx, permit, new(passMemory))
	if err != nil {
		return contracts.Evaluation{}, err
	}
	m.deadline = time.Now().Add(rollbackWait)
	e, err := m.approve(ctx, contracts.Component{Tool: entry.Tool, Release: entry.Restores, Artifact: entry.Artifact})
	place := fmt.Sprintf("release %d is of a retired profile, and must be moved first", entry.Restores)
	return e, contracts.Wrap(err, place)
}
