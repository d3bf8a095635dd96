package trialrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/service/trialstore"
	"github.com/qilbee-tools/platform/storage"
)

// shutdownCancel is how long a stopping server waits on the reset, and on the cancel, of its last attempt.
const shutdownCancel = 2 * time.Second

// sender sends one attempt to the executor.
type sender struct {
	*scheduler
	header    learning.Header
	candidate digest.Digest
	// procedure is nil for a baseline.
	procedure *string
}

// send resets the world, runs the steps and seals the journal, within the deadline and the lease.
func (s sender) send(ctx context.Context, attempt contracts.LearningAttempt) error {
	limit := min(time.Duration(attempt.DeadlineMS-attempt.StartedMS)*time.Millisecond, time.Until(s.until))
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	h := s.header
	sum, err := learning.Digest(h)
	if err != nil {
		return err
	}
	world, err := s.reset(ctx, limit)
	if err == nil {
		err = world.Check(h, s.Identity)
	}
	if err != nil {
		return fmt.Errorf("reset: %w", err)
	}
	question := learning.Question{
		DispatchID:            h.DispatchID,
		Task:                  world.Task,
		Procedure:             s.procedure,
		ModelDigest:           h.ModelDigest,
		BaseMemoryDigest:      h.BaseMemoryDigest,
		RemainingInputTokens:  h.Budget.InputTokens,
		RemainingOutputTokens: h.Budget.OutputTokens,
	}
	for more := true; more && question.Step < h.Budget.ToolCalls; question.Step++ {
		if more, err = s.step(ctx, &question, sum); err != nil {
			return fmt.Errorf("step %d: %w", question.Step, err)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.Executor.Finish(ctx, learning.Sealing{Request: h, RequestDigest: sum})
}

// reset goes on for a moment after a shutdown begins. A host that never hears
// of an attempt may keep no journal of it, and the job could then never end.
func (s sender) reset(ctx context.Context, limit time.Duration) (learning.Reset, error) {
	detached, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(shutdownCancel, cancel) })()
	return s.Executor.Reset(detached, s.header)
}

// step asks the model, and does what it chooses.
func (s sender) step(ctx context.Context, question *learning.Question, request digest.Digest) (more bool, err error) {
	if err := s.checkStop(ctx); err != nil {
		return false, err
	}
	choice, err := s.Executor.Decide(ctx, *question)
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
	if err := s.checkStop(ctx); err != nil {
		return false, err
	}
	reply, err := s.Executor.Act(ctx, *choice.Action, learning.ToolCall{
		Request:        s.header,
		RequestDigest:  request,
		Sequence:       question.Step,
		IdempotencyKey: fmt.Sprintf("%s:%d", question.DispatchID, question.Step),
	})
	question.Feedback = append(question.Feedback, learning.Feedback{Tool: *choice.Action, Reply: reply.Public})
	return !reply.Terminal, err
}

// checkStop stops an attempt at its deadline, on a safety signal, or once another pass owns the scope.
func (s sender) checkStop(ctx context.Context) error {
	signals, err := s.store.SignalCount(ctx, s.candidate)
	var current storage.Row[trialstore.State]
	if err == nil {
		current, err = s.store.State(ctx)
	}
	switch {
	case ctx.Err() != nil || err != nil:
		return cmp.Or(ctx.Err(), err)
	case signals.Value > 0:
		return errors.New("its candidate has a safety signal")
	case current.Value.Fence != s.header.FencingToken:
		return ErrBusy
	}
	return nil
}

// cancel is a best effort. The host must stop at the deadline whether or not it arrives.
func (s *scheduler) cancel(ctx context.Context, header learning.Header) {
	limit := s.reconcileTimeout()
	if ctx.Err() != nil {
		limit = min(limit, shutdownCancel)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	_ = s.Executor.Cancel(ctx, header)
}

func (s *Scope) reconcileTimeout() time.Duration {
	return min(s.CallbackTimeout, time.Duration(s.Registration.ReconcileTimeoutMS)*time.Millisecond)
}
