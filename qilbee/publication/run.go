package publication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/lease"
	"github.com/qilbee-tools/platform/storage"
)

const (
	evaluationsPerServer = 64

	leaseTerm        = 10 * time.Second
	progressInterval = 500 * time.Millisecond
)

// Run carries out due evaluations until ctx ends.
func (s *Service) Run(ctx context.Context) {
	lease.Runner[contracts.Evaluation]{
		Store: s.store, Table: evaluations, Term: leaseTerm, Parallel: evaluationsPerServer,
		Work: s.evaluate, Wake: s.wake, Log: s.gate.Log,
	}.Run(ctx)
}

// evaluate runs every case and stores the decision. Each run is a keyed call,
// so after a crash it starts over, and what ran before is only replayed.
func (s *Service) evaluate(ctx context.Context, job *lease.Lease[contracts.Evaluation]) error {
	e := job.Row.Value
	room := s.share(e.Tenant).running
	select {
	case room <- struct{}{}:
		defer func() { <-room }()
	default:
		return job.Postpone(ctx, progressInterval)
	}
	open := new(sync.Map)
	defer s.stopIfCancelled(ctx, e, open)
	suite, err := s.suite(ctx, e.Namespace, e.Tool, e.Suite)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	graded := make([]contracts.Trial, len(suite))
	var done atomic.Int64
	finished := make(chan error, 1)
	go func() { finished <- s.runSuite(ctx, e, suite, graded, &done, open) }()

	for {
		select {
		case <-time.After(progressInterval):
			job.Row.Value.Done = max(e.Done, int(done.Load()))
			if err := job.Renew(ctx); err != nil {
				stop()
				return cmp.Or(err, <-finished)
			}
		case err := <-finished:
			if err != nil {
				return err
			}
			return job.Finish(ctx, func(tx *storage.Tx) (contracts.Evaluation, error) {
				trials.New(e.Namespace, e.ID, graded).Put(tx)
				return decision.Conclude(e, graded, tx.Now)
			})
		}
	}
}

// stopIfCancelled ends the calls that a cancelled evaluation leaves behind. Those
// of one that is only changing hands must go on.
func (s *Service) stopIfCancelled(ctx context.Context, e contracts.Evaluation, open *sync.Map) {
	row, err := evaluations.Get(ctx, s.store, e.Namespace, e.ID)
	if err != nil || row.Value.Decision == nil || row.Value.Decision.Verdict != contracts.VerdictCancelled {
		return
	}
	for id := range open.Range {
		if err := s.invoker.Stop(ctx, e.Namespace, fmt.Sprint(id)); err != nil && !errors.Is(err, contracts.NotFound) {
			s.gate.Log.WarnContext(ctx, "stop a cancelled evaluation's call", "evaluation", e.ID, "error", err)
		}
	}
}

func (s *Service) runSuite(ctx context.Context, e contracts.Evaluation, suite decision.Suite, graded []contracts.Trial, done *atomic.Int64, open *sync.Map) error {
	candidate := &side{invoker: s.invoker, evaluation: e, open: open, name: "candidate", artifact: e.Candidate}
	baseline := &side{invoker: s.invoker, evaluation: e, open: open, name: "baseline", artifact: e.Baseline}
	own, spares := make(chan struct{}, 1), s.share(e.Tenant).spares

	group, running := errgroup.WithContext(ctx)
	for i := range suite {
		turn := own
		select {
		case own <- struct{}{}:
		case spares <- struct{}{}:
			turn = spares
		case <-running.Done():
			return cmp.Or(group.Wait(), ctx.Err())
		}
		group.Go(func() (err error) {
			defer func() { <-turn }()
			trial := &graded[i]
			if trial.Candidate, err = candidate.attempt(running, i, suite[i]); err == nil && e.Baseline != "" {
				trial.Baseline = new(contracts.Attempt)
				*trial.Baseline, err = baseline.attempt(running, i, suite[i])
			}
			done.Add(1)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	candidate.name = "alone"
	return candidate.rerunCrowded(ctx, suite, graded)
}
