package publication

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

const (
	// evaluator is the caller of an evaluation's calls. No key can have this
	// subject, so no proposer can cancel a case as their own call.
	evaluator = "_evaluator"

	receiptWait = 5 * time.Second
	// patience is how long a case may go without an executor, or without word
	// from it, before its grade is unknown.
	patience = 30 * time.Second
	// maxStarts bounds the IDs under which a case that did not start goes again.
	maxStarts = 5
)

// side runs one artifact of an evaluation.
type side struct {
	invoker    Invoker
	evaluation contracts.Evaluation
	// open holds the IDs of the calls that may be running.
	open     *sync.Map
	name     string
	artifact digest.Digest
	// stranded is set once a case has waited in vain for an executor, so that
	// the remaining cases do not each wait as long.
	stranded atomic.Bool
}

// attempt grades one case. An error means that the platform, not the tool, got in the way.
func (s *side) attempt(ctx context.Context, index int, c contracts.Case) (contracts.Attempt, error) {
	for start := 1; ; start++ {
		id := fmt.Sprintf("_eval:%.20s:%d:%s:%d", digest.Bytes([]byte(s.evaluation.ID)).Hex(), index+1, s.name, start)
		s.open.Store(id, true)
		receipt, err := s.call(ctx, id, c)
		if receipt.State.Final() {
			s.open.Delete(id)
		}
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
