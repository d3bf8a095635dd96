package publication

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/storage"
)

// rollbackWait is how long one request waits for its target to be evaluated on a new profile.
const rollbackWait = 20 * time.Second

// Rollback appends a release that returns to an earlier one. The caller names
// it, so that a repeat does not roll back twice. An artifact of a retired profile
// is moved first. If that takes long, the refusal is contracts.StillOpen, and a repeat carries on.
func (s *Service) Rollback(
	ctx context.Context, caller contracts.Principal, scope, name, id string, request contracts.RollbackRequest,
) (contracts.Release, error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "tool.rollback", contracts.CanPublish)
	if err != nil {
		return contracts.Release{}, err
	}
	var asked storage.Row[access.Answered[contracts.Release]]
	var move *contracts.Evaluation
	pinned := request
	for {
		var outdated *contracts.Release
		err := storage.Transact(ctx, s.store, func(tx *storage.Tx) (err error) {
			// The tool is read first, so that a twin which commits in between is seen as a repeat.
			tool, errTool := s.catalog.Tool(ctx, permit.In, name)
			asked, err = access.Recall(ctx, s.store, rollbackRequests, permit, id, name, request)
			if err := cmp.Or(errTool, err); err != nil || asked.Exists() {
				return err
			}
			// Having lost a race, it must not go on to undo the winner (R3).
			pinned.ExpectedRelease = cmp.Or(pinned.ExpectedRelease, release.Number(tool.Value))
			history := s.history(ctx, permit.In, name)
			target, err := release.RollbackTarget(tool.Value, pinned, history, s.pinCheck(ctx, tx, permit.In))
			if err != nil {
				return err
			}
			next, err := release.Rollback(
				tool.Value, contracts.RollbackRequest{To: target.Number}, history, caller.Subject, tx.Now,
			)
			if err == nil && move != nil {
				next, err = release.Redirect(next, *move)
			} else if err == nil {
				outdated, err = s.ifOutdated(ctx, permit.In, next.Release)
			}
			if err != nil || outdated != nil {
				return err
			}
			asked.Value.Answer = *next.Release
			asked.Put(tx)
			detail := map[string]string{"restores": strconv.Itoa(next.Release.Restores)}
			return cmp.Or(
				s.stageRelease(ctx, tx, permit, tool, next, detail), s.restartReviews(ctx, tx, permit.In, name, false),
			)
		})
		if err != nil || outdated == nil {
			return asked.Value.Answer, err
		}
		if move, err = s.moveTarget(ctx, permit, *outdated); err != nil {
			return contracts.Release{}, err
		}
	}
}

// ifOutdated returns a release if it rests on a retired profile, and otherwise nil.
func (s *Service) ifOutdated(
	ctx context.Context, in contracts.Namespace, entry *contracts.Release,
) (*contracts.Release, error) {
	retired, errRetired := s.registry.Profiles.Succession(ctx, nil)
	outdated, err := s.registry.Outdated(ctx, retired, in, entry.Tool, entry.Artifact)
	if !outdated {
		entry = nil
	}
	return entry, cmp.Or(errRetired, err)
}

// moveTarget has the artifact to which a rollback would return accepted on its new profile.
func (s *Service) moveTarget(
	ctx context.Context, permit access.Permit, target contracts.Release,
) (*contracts.Evaluation, error) {
	c, err := s.newCarrier(ctx, permit, new(passMemory))
	if err != nil {
		return nil, err
	}
	c.deadline = time.Now().Add(rollbackWait)
	move, err := c.approve(
		ctx, contracts.Component{Tool: target.Tool, Release: target.Restores, Artifact: target.Artifact},
	)
	return &move, contracts.Wrap(
		err, fmt.Sprintf("release %d is of a retired profile, and must be moved first", target.Restores),
	)
}
