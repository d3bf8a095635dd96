package trials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/learning"
)

// shutdownCancel is how long a stopping server waits on the reset, and on the cancel, of its last attempt.
const shutdownCancel = 2 * time.Second

// errand is the sending of one attempt.
type errand struct {
	*pass
	header    learning.Header
	candidate digest.Digest
	// procedure is nil for a baseline.
	procedure *string
}

// perform goes from the reset to the seal, within both the attempt's deadline and the lease. It stops at the first error.
func (e errand) perform(ctx context.Context, attempt contracts.LearningAttempt) error {
	limit := min(time.Duration(attempt.DeadlineMS-attempt.StartedMS)*time.Millisecond, time.Until(e.until))
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	h := e.header
	sum, err := learning.Digest(h)
	if err != nil {
		return err
	}
	world, err := e.reset(ctx, limit)
	if err := cmp.Or(err, world.Check(h, e.Identity)); err != nil {
		return fmt.Errorf("reset: %w", err)
	}
	question := learning.Question{
		DispatchID:            h.DispatchID,
		Task:                  world.Task,
		Procedure:             e.procedure,
		ModelDigest:           h.ModelDigest,
		BaseMemoryDigest:      h.BaseMemoryDigest,
		RemainingInputTokens:  h.Budget.InputTokens,
		RemainingOutputTokens: h.Budget.OutputTokens,
	}
	for more := true; more && question.Step < h.Budget.ToolCalls; question.Step++ {
		if more, err = e.round(ctx, &question, sum); err != nil {
			return fmt.Errorf("step %d: %w", question.Step, err)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return e.Executor.Finish(ctx, learning.Sealing{Request: h, RequestDigest: sum})
}

// reset outlasts a shutdown for a moment. A host that never hears of an attempt may keep no journal of it, and the job could then never end.
func (e errand) reset(ctx context.Context, limit time.Duration) (learning.Reset, error) {
	patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(shutdownCancel, cancel) })()
	return e.Executor.Reset(patient, e.header)
}

// round asks the model, and does what it chooses.
func (e errand) round(ctx context.Context, question *learning.Question, request digest.Digest) (more bool, err error) {
	if err := e.checkWanted(ctx); err != nil {
		return false, err
	}
	choice, err := e.Executor.Decide(ctx, *question)
	switch {
	case err != nil:
		return false, err
	case choice.InputTokens > question.RemainingInputTokens || choice.OutputTokens > question.RemainingOutputTokens:
		return false, errors.New("the model is over its budget of tokens")
	case choice.Action == nil:
		return false, nil
	case !choice.Action.Valid():
		return false, fmt.Errorf("the model chose %.40q, which is no action", *choice.Action)
	}
	question.RemainingInputTokens -= choice.InputTokens
	question.RemainingOutputTokens -= choice.OutputTokens
	if err := e.checkWanted(ctx); err != nil {
		return false, err
	}
	reply, err := e.Executor.Act(ctx, *choice.Action, learning.ToolCall{
		Request:        e.header,
		RequestDigest:  request,
		Sequence:       question.Step,
		IdempotencyKey: fmt.Sprintf("%s:%d", question.DispatchID, question.Step),
	})
	question.Feedback = append(question.Feedback, learning.Feedback{Tool: *choice.Action, Reply: reply.Public})
	return !reply.Terminal, err
}

// checkWanted stops an attempt at its deadline, on a safety signal, or once another pass owns the scope.
func (e errand) checkWanted(ctx context.Context) error {
	alarm, errAlarm := alarms.Get(ctx, e.store, e.Namespace, e.candidate.Hex())
	current, errDesk := desks.Get(ctx, e.store, e.Namespace, "")
	switch err := cmp.Or(ctx.Err(), errAlarm, errDesk); {
	case err != nil:
		return err
	case alarm.Value > 0:
		return errors.New("its candidate has a safety signal")
	case current.Value.Fence != e.header.FencingToken:
		return ErrBusy
	}
	return nil
}

// cancel is a best effort. The host must stop at the deadline whether or not it arrives.
func (p *pass) cancel(ctx context.Context, header learning.Header) {
	limit := p.reconcileTimeout()
	if ctx.Err() != nil {
		limit = min(limit, shutdownCancel)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	_ = p.Executor.Cancel(ctx, header)
}

func (s *scope) reconcileTimeout() time.Duration {
	return min(s.CallbackTimeout, time.Duration(s.Registration.ReconcileTimeoutMS)*time.Millisecond)
}
