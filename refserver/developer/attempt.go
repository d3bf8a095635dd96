package developer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/development"
)

const (
	// framingTokens allows for what a provider wraps around a prompt, whose own text is at most a token a byte.
	framingTokens = 256
	// leastOutputTokens is the least that is worth asking for.
	leastOutputTokens = 256
	longestBackoff    = time.Minute
)

// attempt makes one model call, and reports on it. modelCtx ends when the call should be dropped.
func (j *job) attempt(ctx, modelCtx context.Context) error {
	last, err := j.lastWithSource(ctx)
	if err != nil {
		return err
	}
	// It is read for each prompt, so that none has a call which was erased in the meantime.
	brief, err := j.Client.Brief(ctx, j.current.ID)
	if err != nil {
		return err
	}
	if development.Automatic(j.current) && brief.Failure == nil {
		report := failure(contracts.FailureCode(contracts.NotFound), "%v", development.ErrSamplesErased)
		report.GiveUp = true
		return j.report(ctx, report)
	}
	files := editableOf(j.current, brief)
	prompt := compose(j.current, brief, files, last)
	input, left := int64(len(prompt.System)+len(prompt.User)+framingTokens), development.TokensLeft(j.current)
	prompt.MaxOutputTokens = min(j.MaxOutputTokens, left-input)
	if prompt.MaxOutputTokens < min(j.MaxOutputTokens, leastOutputTokens) {
		report := failure(contracts.FailureCode(contracts.BudgetExhausted),
			"the budget has %d of its %d tokens left, and the next prompt alone may take %d",
			left, j.current.Budget.Tokens, input)
		report.GiveUp = true
		return j.report(ctx, report)
	}
	call := modelCall{
		prompt:      prompt,
		editable:    files,
		limitAdvice: "raise qilbeed's --max-output-tokens",
	}
	if prompt.MaxOutputTokens < j.MaxOutputTokens {
		call.limitAdvice = "the budget had no more left, so raise --tokens"
	}
	pause := outagePause(j.current.Attempts)
	err = j.report(ctx, contracts.WorkerReport{
		Kind:      contracts.ReportReserve,
		Model:     j.Generator.Model(),
		MaxTokens: new(input + prompt.MaxOutputTokens),
	})
	if errors.Is(err, contracts.BudgetExhausted) {
		return j.refresh(ctx, 0) // a cancel, or the deadline
	}
	if err != nil {
		return err
	}

	reply, errModel := j.generate(modelCtx, &call)
	report := call.outcome(modelCtx, reply, errModel)
	if lost, ok := errors.AsType[*LostError](errModel); ok && report.Code == contracts.AttemptLostReply {
		pause = max(pause, lost.After)
		if lost.After > max(time.Until(j.current.Deadline), 0) {
			report.GiveUp, report.Message = true, report.Message+"; "+tooLong(lost.After)
		}
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), finalReportTimeout)
		defer cancel()
		return errors.Join(context.Canceled, j.report(ctx, report))
	}
	number := len(j.current.Attempts)
	err = j.report(ctx, report)
	if errors.Is(err, contracts.LeaseLost) && report.Tokens != nil {
		usage := contracts.WorkerReport{Kind: contracts.ReportProgress, Attempt: number, Tokens: report.Tokens}
		err = errors.Join(err, j.report(ctx, usage))
	}
	if err == nil && report.Code == contracts.AttemptLostReply && !j.current.State.Final() {
		j.pause(modelCtx, pause, "its last reply was lost") // or an outage would use up every attempt at once
	}
	return err
}

// lastWithSource is the latest attempt that gave a source, if any did.
func (j *job) lastWithSource(ctx context.Context) (earlierAttempt, error) {
	for _, attempt := range slices.Backward(j.current.Attempts) {
		detail, err := j.Client.Attempt(ctx, j.current.ID, attempt.Number)
		if !errors.Is(err, contracts.NotFound) {
			return earlierAttempt{attempt, detail}, err
		}
	}
	return earlierAttempt{}, nil
}

// generate sends the prompt, and again only when the provider has said that it did not take it.
func (j *job) generate(ctx context.Context, call *modelCall) (Reply, error) {
	for backoff := retryPause; ; {
		reply, err := j.Generator.Generate(ctx, call.prompt)
		if half := call.prompt.MaxOutputTokens / 2; errors.Is(err, ErrTooManyTokens) && half >= leastOutputTokens {
			call.prompt.MaxOutputTokens = half
			call.limitAdvice = "its server refuses more, so use another model or a longer context"
			continue
		}
		throttled, isThrottled := errors.AsType[*ThrottledError](err)
		if !isThrottled {
			return reply, err
		}
		pause := max(throttled.After, backoff)
		if pause > time.Until(j.current.Deadline) {
			return Reply{}, fmt.Errorf("%w: %w; %s", ErrRejected, cmp.Or(throttled.Cause, err), tooLong(pause))
		}
		if !j.pause(ctx, pause, cmp.Or(throttled.Cause, err).Error()) {
			return Reply{Tokens: new(int64)}, ctx.Err()
		}
		backoff = min(2*backoff, longestBackoff)
	}
}

// outagePause grows fourfold with each lost reply in a row, so that a few attempts span a server's restart.
func outagePause(attempts []contracts.DevelopmentAttempt) time.Duration {
	pause := retryPause
	for _, attempt := range slices.Backward(attempts) {
		if attempt.Failure == nil || attempt.Failure.Code != contracts.AttemptLostReply {
			break
		}
		pause = min(4*pause, longestBackoff)
	}
	return pause
}

// pause reports why nothing is happening, and sleeps. It returns false if ctx ended first.
func (j *job) pause(ctx context.Context, pause time.Duration, cause string) bool {
	message := fmt.Sprintf("waiting %v for the model's provider (%.500s)", pause, cause)
	_ = j.report(ctx, contracts.WorkerReport{Kind: contracts.ReportProgress, Message: message})
	return wait.Sleep(ctx, pause)
}

func tooLong(pause time.Duration) string {
	return fmt.Sprintf("it needs a wait of %v, which is past the budget of time", pause)
}
