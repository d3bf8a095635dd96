package publication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// stragglers has a job for each tool that gained a release of a profile which was retired already.
	stragglers storage.Table[struct{}] = "move_straggler"
	// mover is the subject of what moves do in a tenant. No key can have it.
	mover      = "_mover"
	actionMove = "tool.move"

	movesPerServer = 4
	// toolsAtOnce leaves a tenant room to run an evaluation of its own.
	toolsAtOnce = runningPerTenant - 1
	// toolsPerStep is how many outcomes are stored together.
	toolsPerStep = 24
)

// sweep takes a move through the released tools. After a crash it repeats one
// step, in which it finds the evaluations that it had started.
func (s *Service) sweep(ctx context.Context, job *lease.Lease[moveJob]) error {
	move, memory := &job.Row.Value, new(passMemory)
	for {
		addresses, err := s.catalog.Released(ctx, move.After, toolsPerStep)
		if err != nil {
			return err
		}
		if len(addresses) == 0 {
			return job.Finish(ctx, func(tx *storage.Tx) (moveJob, error) {
				finished := *move
				finished.FinishedAt = tx.Now
				return finished, nil
			})
		}
		outcomes, since := make([]contracts.MoveOutcome, len(addresses)), move.StartedAt
		err = whileLeased(ctx, job, func(ctx context.Context) error {
			together, ctx := errgroup.WithContext(ctx)
			together.SetLimit(toolsAtOnce)
			for i, address := range addresses {
				together.Go(func() (err error) {
					outcomes[i], err = s.moveTool(ctx, address, memory, since)
					return err
				})
			}
			return together.Wait()
		})
		if err == nil {
			err = storeStep(ctx, job, addresses, outcomes)
		}
		if err != nil {
			return err
		}
	}
}

func storeStep(
	ctx context.Context, job *lease.Lease[moveJob], addresses []registry.Address, outcomes []contracts.MoveOutcome,
) error {
	move, before := &job.Row.Value, job.Row.Value
	err := job.Commit(ctx, func(tx *storage.Tx) error {
		for i, outcome := range outcomes {
			switch move.After = addresses[i].String(); {
			case outcome.Moved:
				move.Moved++
			case outcome.Code != "":
				move.LeftBehind++
				auditLeftBehind(tx, outcome)
			default:
				continue
			}
			moveOutcomes.New(everywhere, move.ID+"/"+move.After, outcome).Put(tx)
		}
		return nil
	})
	if err != nil {
		*move = before // or handing the job on would store the progress without its outcomes
	}
	return err
}

// moveTool's outcome is neither moved nor left behind if the tool needed no
// move since the given time. An error means that the store got in the way.
func (s *Service) moveTool(
	ctx context.Context, address registry.Address, memory *passMemory, since time.Time,
) (contracts.MoveOutcome, error) {
	outcome := contracts.MoveOutcome{Namespace: address.Namespace, Tool: address.Tool}
	c, err := s.newCarrier(ctx, moverPermit(address.Namespace), memory)
	if err != nil {
		return outcome, err
	}
	tool, err := c.carryCurrent(ctx, address.Tool)
	// One tool's damaged record must not hold up the rest for ever.
	if errors.Is(err, storage.ErrCorrupt) {
		err = contracts.Internal.Errorf("%v", err)
	}
	current := cmp.Or(tool.Release, new(contracts.Release))
	outcome.Release = current.Number
	if refusal, ok := errors.AsType[*contracts.Error](err); ok {
		outcome.Code, outcome.Reason, outcome.Decision = refusal.Code, fmt.Sprintf(
			"%.1000s", refusal.Message,
		), c.obstacle
		return outcome, ctx.Err()
	}
	// It may have gone earlier: as a child, or before a crash.
	if current.MovedFrom > 0 && current.Restores == 0 && !current.ReleasedAt.Before(since) {
		outcome.Moved, outcome.Decision = true, current.Decision
	}
	return outcome, err
}

func moverPermit(in contracts.Namespace) access.Permit {
	return access.Permit{
		In:     in,
		Caller: contracts.Principal{Tenant: in.Tenant, Grant: contracts.Grant{Subject: mover}},
		Action: actionMove,
	}
}

// auditLeftBehind is how a tenant learns of it.
func auditLeftBehind(tx *storage.Tx, outcome contracts.MoveOutcome) {
	permit := moverPermit(outcome.Namespace)
	permit.Action = "tool.left_behind"
	permit.Audit(tx, outcome.Tool, map[string]string{"code": string(outcome.Code), "reason": outcome.Reason})
}

// stageStraggler has a new release moved if it rests on a retired profile, as
// a fallback may, or a publish that lands after a move has passed its tool.
func (s *Service) stageStraggler(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, entry contracts.Release,
) error {
	retired, err := s.registry.Profiles.Succession(ctx, tx)
	if err != nil {
		return err
	}
	outdated, err := s.registry.Outdated(ctx, retired, in, entry.Tool, entry.Artifact)
	if err != nil || !outdated {
		return err
	}
	job, err := stragglers.Get(ctx, s.store, in, entry.Tool)
	job.Due = tx.Now
	job.Put(tx)
	return err
}

func (s *Service) moveStraggler(ctx context.Context, job *lease.Lease[struct{}]) error {
	var outcome contracts.MoveOutcome
	key := job.Row.Key
	address := registry.Address{Namespace: contracts.Namespace{Tenant: key.Tenant, Scope: key.Scope}, Tool: key.ID}
	err := whileLeased(ctx, job, func(ctx context.Context) (err error) {
		outcome, err = s.moveTool(ctx, address, new(passMemory), time.Time{})
		return err
	})
	if err != nil {
		return err
	}
	return job.Finish(ctx, func(tx *storage.Tx) (struct{}, error) {
		if outcome.Code != "" {
			auditLeftBehind(tx, outcome)
		}
		return struct{}{}, nil
	})
}

// whileLeased keeps a lease while work runs, and stops the work if it is lost.
func whileLeased[T any](ctx context.Context, job *lease.Lease[T], work func(context.Context) error) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	finished := make(chan error, 1)
	go func() { finished <- work(running) }()
	for {
		select {
		case err := <-finished:
			return err
		case <-time.After(progressInterval):
			if err := job.Renew(ctx); err != nil {
				stop()
				return cmp.Or(err, <-finished)
			}
		}
	}
}
