package publication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/lease"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// evaluator is the caller of an evaluation's calls. No key can have this
	// subject, so no proposer can cancel a case as their own call.
	evaluator = "_evaluator"

	evaluationsPerServer = 64
	// Each evaluation can always run one case. A tenant's evaluations share
	// sparesPerTenant more, which leaves room on an executor for its other calls.
	sparesPerTenant = 2

	leaseTerm        = 10 * time.Second
	progressInterval = 500 * time.Millisecond
	receiptWait      = 5 * time.Second
	// patience is how long a case may go without an executor, or without word
	// from it, before its grade is unknown.
	patience = 30 * time.Second
	// maxStarts bounds the IDs under which a case that did not start goes again.
	maxStarts = 5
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
	suite, err := s.suite(ctx, e.Namespace, e.Tool, e.Suite)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	graded := make([]contracts.Trial, len(suite))
	var done atomic.Int64
	finished := make(chan error, 1)
	go func() { finished <- s.runSuite(ctx, e, suite, graded, &done) }()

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

func (s *Service) runSuite(ctx context.Context, e contracts.Evaluation, suite decision.Suite, graded []contracts.Trial, done *atomic.Int64) error {
	candidate := &side{invoker: s.invoker, evaluation: e, name: "candidate", artifact: e.Candidate}
	baseline := &side{invoker: s.invoker, evaluation: e, name: "baseline", artifact: e.Baseline}
	stored, _ := s.spares.LoadOrStore(e.Tenant, make(chan struct{}, sparesPerTenant))
	spares, _ := stored.(chan struct{})
	own := make(chan struct{}, 1)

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

// rerunCrowded keeps an evaluation's own parallelism from rejecting a candidate
// for good. If crowded timeouts are all that it has against it, each of those
// cases runs once more by itself, until one fails again.
func (s *side) rerunCrowded(ctx context.Context, suite decision.Suite, graded []contracts.Trial) (err error) {
	if slices.ContainsFunc(graded, func(t contracts.Trial) bool {
		return t.Candidate.Grade == contracts.GradeFailed && !t.Candidate.Crowded
	}) {
		return nil
	}
	for i := range graded {
		if attempt := &graded[i].Candidate; attempt.Crowded {
			if *attempt, err = s.attempt(ctx, i, suite[i]); err != nil || attempt.Grade == contracts.GradeFailed {
				return err
			}
		}
	}
	return nil
}

// side runs one artifact of an evaluation.
type side struct {
	invoker    Invoker
	evaluation contracts.Evaluation
	name       string
	artifact   digest.Digest
	// stranded is set once a case has waited in vain for an executor, so that
	// the remaining cases do not each wait as long.
	stranded atomic.Bool
}

// attempt grades one case. An error means that the platform, not the tool, got in the way.
func (s *side) attempt(ctx context.Context, index int, c contracts.Case) (contracts.Attempt, error) {
	for start := 1; ; start++ {
		id := fmt.Sprintf("_eval:%.20s:%d:%s:%d", digest.Bytes([]byte(s.evaluation.ID)).Hex(), index+1, s.name, start)
		receipt, err := s.call(ctx, id, c)
		if refusal, ok := errors.AsType[*contracts.Error](err); ok && refusal.Code != contracts.OutcomeUnknown {
			return decision.GradeRefusal(refusal), nil
		}
		if err != nil || receipt.State != contracts.StateNotStarted || start == maxStarts {
			return decision.Grade(c, s.artifact, receipt), err
		}
	}
}

// call repeats one keyed call until it is final, or patience runs out.
func (s *side) call(ctx context.Context, id string, c contracts.Case) (contracts.Receipt, error) {
	request := invocation.Request{Caller: evaluator, Tool: s.evaluation.Tool, ExpectedArtifact: s.artifact, Evaluation: s.evaluation.ID}
	for deadline := time.Now().Add(patience); ctx.Err() == nil; {
		receipt, err := s.invoker.Invoke(ctx, s.evaluation.Namespace, id, request, c.Input, receiptWait)
		expired := time.Now().After(deadline)
		switch {
		case errors.Is(err, contracts.NoExecutor) && (expired || s.stranded.Load() || retryAfter(err) > patience):
			s.stranded.Store(true)
			return receipt, err
		case contracts.IsAny(err, contracts.NoExecutor, contracts.Overloaded, contracts.Unavailable):
			select {
			case <-time.After(progressInterval):
			case <-ctx.Done():
			}
		case err == nil && receipt.State == contracts.StateRunning:
			deadline = time.Now().Add(patience)
		case err != nil || receipt.State.Final() || expired:
			return receipt, err
		}
	}
	return contracts.Receipt{}, ctx.Err()
}

func retryAfter(err error) time.Duration {
	if refusal, ok := errors.AsType[*contracts.Error](err); ok {
		return refusal.RetryAfter
	}
	return 0
}
