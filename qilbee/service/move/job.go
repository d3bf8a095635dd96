package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/broken"
	"github.com/qilbee-tools/platform/qilbee/service/evaluation"
	releases "github.com/qilbee-tools/platform/qilbee/service/release"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// subject is who moves act as in a tenant. No key can have it.
	subject    = "_mover"
	actionMove = "tool.move"

	// toolsAtOnce leaves a tenant room to run an evaluation of its own.
	toolsAtOnce = evaluation.RunningPerTenant - 1
	// toolsPerStep is how many outcomes are stored together.
	toolsPerStep = 24
)

// moveAll takes a move through the released tools. After a crash it repeats one
// step, in which it finds the evaluations that it had started.
func (s *Service) moveAll(ctx context.Context, job *lease.Lease[moveJob]) error {
	for memory := new(passMemory); ; {
		move := job.Row.Value
		addresses, err := s.releases.Released(ctx, move.After, toolsPerStep)
		if err != nil {
			return err
		}
		if len(addresses) == 0 {
			return job.Finish(ctx, func(tx *storage.Tx) (moveJob, error) {
				move.FinishedAt = tx.Now
				return move, nil
			})
		}
		outcomes := make([]contracts.MoveOutcome, len(addresses))
		err = job.Hold(ctx, func(ctx context.Context) error {
			together, ctx := errgroup.WithContext(ctx)
			together.SetLimit(toolsAtOnce)
			for i, address := range addresses {
				together.Go(func() (err error) {
					outcomes[i], err = s.moveUnlessPaused(ctx, address, memory, move.StartedAt)
					return err
				})
			}
			return together.Wait()
		}, nil)
		if err != nil {
			return err
		}
		err = job.Advance(ctx, func(tx *storage.Tx) (moveJob, error) {
			return s.stageOutcomes(ctx, tx, move, outcomes)
		})
		if err != nil {
			return err
		}
	}
}

// stageOutcomes returns the move as it is after these tools.
func (s *Service) stageOutcomes(
	ctx context.Context, tx *storage.Tx, move moveJob, outcomes []contracts.MoveOutcome,
) (moveJob, error) {
	for _, outcome := range outcomes {
		move.After = addressOf(outcome)
		switch {
		case outcome.Moved:
			move.Moved++
		case outcome.Code != "":
			move.LeftBehind++
			if err := s.stageLeftBehind(ctx, tx, outcome); err != nil {
				return move, err
			}
		default:
			continue
		}
		moveOutcomes.New(everywhere, move.ID+"/"+move.After, outcome).Put(tx)
	}
	return move, nil
}

func addressOf(outcome contracts.MoveOutcome) string {
	return releases.Address{Namespace: outcome.Namespace, Tool: outcome.Tool}.String()
}

// moveTool's outcome is neither moved nor left behind if the tool needed no
// move since the given time. An error means that the store got in the way.
func (s *Service) moveTool(
	ctx context.Context, address releases.Address, memory *passMemory, since time.Time,
) (contracts.MoveOutcome, error) {
	outcome := contracts.MoveOutcome{Namespace: address.Namespace, Tool: address.Tool}
	m, err := s.newMover(ctx, moverPermit(address.Namespace), memory)
	if err != nil {
		return outcome, err
	}
	tool, err := m.moveCurrent(ctx, address.Tool)
	// One tool's damaged record must not hold up the rest for ever.
	if errors.Is(err, storage.ErrCorrupt) {
		err = contracts.Internal.Errorf("%v", err)
	}
	current := cmp.Or(tool.Release, new(contracts.Release))
	outcome.Release = current.Number
	if refusal, ok := errors.AsType[*contracts.Error](err); ok {
		outcome.Code, outcome.Decision = refusal.Code, m.notAccepted
		outcome.Reason = fmt.Sprintf("%.1000s", refusal.Message)
		return outcome, ctx.Err()
	}
	// It may have moved earlier: as a child, or before a crash.
	if current.MovedFrom > 0 && current.Restores == 0 && !current.ReleasedAt.Before(since) {
		outcome.Moved, outcome.Decision = true, current.Decision
	}
	return outcome, err
}

func moverPermit(in contracts.Namespace) access.Permit {
	caller := contracts.Principal{Tenant: in.Tenant, Grant: contracts.Grant{Subject: subject}}
	return access.Permit{In: in, Caller: caller, Action: actionMove}
}

// stageLeftBehind tells a tenant that its tool was not moved.
func (s *Service) stageLeftBehind(ctx context.Context, tx *storage.Tx, outcome contracts.MoveOutcome) error {
	permit := moverPermit(outcome.Namespace)
	permit.Action = "tool.left_behind"
	permit.Audit(tx, outcome.Tool, map[string]string{"code": string(outcome.Code), "reason": outcome.Reason})
	return broken.StageLeftBehind(ctx, s.store, tx, outcome)
}
