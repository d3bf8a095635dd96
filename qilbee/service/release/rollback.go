package release

import (
	"cmp"
	"context"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/storage"
)

const rollbackRequests storage.Table[access.Answered[contracts.Release]] = "rollback_request"

// Rollback appends a release that returns to an earlier one. The caller names
// it, so that a repeat does not roll back twice. An artifact of a retired profile
// is moved first. If that takes long, the refusal is contracts.StillOpen, and a repeat carries on.
func (s *Service) Rollback(
	ctx context.Context, caller contracts.Principal, scope, name, id string, request contracts.RollbackRequest,
) (entry contracts.Release, err error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "tool.rollback", contracts.CanPublish)
	if err != nil {
		return entry, err
	}
	var move contracts.Evaluation
	var outdated bool
	expected := request
	stage := func(tx *storage.Tx) error {
		outdated = false
		// The tool is read first, so that a duplicate request which commits in between is seen as a repeat.
		tool, err := s.catalog.Tool(ctx, permit.In, name)
		if err != nil {
			return err
		}
		asked, err := access.FindAnswer(ctx, s.store, rollbackRequests, permit, id, name, request)
		if err != nil || asked.Exists() {
			entry = asked.Value.Answer
			return err
		}
		// Having lost a race, it must not go on to undo the winner (R3).
		expected.ExpectedRelease = cmp.Or(expected.ExpectedRelease, release.Number(tool.Value))
		history := s.catalog.History(ctx, permit.In, name)
		target, err := release.RollbackTarget(tool.Value, expected, history, s.tree(permit.In).Check(ctx, tx))
		if err != nil {
			return err
		}
		next := release.RollbackTo(tool.Value, target, caller.Subject, tx.Now)
		if move.Decision != nil {
			next, err = release.Redirect(next, move)
		} else {
			outdated, err = s.Moves.IsOutdated(ctx, nil, permit.In, *next.Release)
		}
		entry = *next.Release
		if err != nil || outdated {
			return err
		}
		asked.Value.Answer = entry
		asked.Put(tx)
		detail := map[string]string{"restores": strconv.Itoa(entry.Restores)}
		return s.StageRelease(ctx, Change{tx, permit, tool, detail}, next)
	}
	if err := storage.Transact(ctx, s.store, stage); err != nil || !outdated {
		return entry, err
	}
	if move, err = s.Moves.MoveForRollback(ctx, permit, entry); err != nil {
		return entry, err
	}
	err = storage.Transact(ctx, s.store, stage)
	return entry, err
}
