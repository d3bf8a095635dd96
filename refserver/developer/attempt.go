package developer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/development"
)

const (
	// framingTokens allows for what a provider wraps around a prompt, whose own text is at most a token a byte.
	framingTokens = 256
	// leastOutputTokens is the least that is worth asking for.
	leastOutputTokens = 256
)

// attempt makes one model call, and reports on it. wanted ends when the call should be dropped.
func (j *job) attempt(ctx, wanted context.Context) error {
	last, err := j.lastWork(ctx)
	if err != nil {
		return err
	}
	prompt := compose(j.seen, j.brief, last)
	input, left := int64(len(prompt.System)+len(prompt.User)+framingTokens), development.TokensLeft(j.seen)
	if prompt.MaxOutputTokens = min(j.MaxOutputTokens, left-input); prompt.MaxOutputTokens < min(j.MaxOutputTokens, leastOutputTokens) {
		report := failure(contracts.FailureCode(contracts.BudgetExhausted), "the budget has %d of its %d tokens left, and the next prompt alone may take %d", left, j.seen.Budget.Tokens, input)
		report.GiveUp = true
		return j.report(ctx, report)
	}
	err = j.report(ctx, contracts.WorkerReport{Kind: contracts.ReportReserve, Model: j.Generator.Model(), MaxTokens: new(input + prompt.MaxOutputTokens)})
	if errors.Is(err, contracts.BudgetExhausted) {
		return j.refresh(ctx, 0) // a cancel, or the deadline
	}
	if err != nil {
		return err
	}

	report := j.generate(wanted, prompt)
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), lastWords)
		defer cancel()
		return errors.Join(context.Canceled, j.report(ctx, report))
	}
	number := len(j.seen.Attempts)
	if err = j.report(ctx, report); errors.Is(err, contracts.LeaseLost) && report.Tokens != nil {
		err = errors.Join(err, j.report(ctx, contracts.WorkerReport{Kind: contracts.ReportProgress, Attempt: number, Tokens: report.Tokens}))
	}
	if err == nil && report.Code == contracts.AttemptLostReply && !j.seen.State.Final() {
		sleep(wanted, retryPause) // or an outage would use up every attempt at once
	}
	return err
}

// lastWork is the latest attempt that gave a source, if any did.
func (j *job) lastWork(ctx context.Context) (work, error) {
	for _, attempt := range slices.Backward(j.seen.Attempts) {
		detail, err := j.Client.Attempt(ctx, j.seen.ID, attempt.Number)
		if !errors.Is(err, contracts.NotFound) {
			return work{attempt, detail}, err
		}
	}
	return work{}, nil
}

// generate sends the prompt, and again only when the provider has said that it did not take it.
func (j *job) generate(ctx context.Context, prompt Prompt) contracts.WorkerReport {
	for backoff := retryPause; ; backoff = min(2*backoff, time.Minute) {
		reply, err := j.Generator.Generate(ctx, prompt)
		throttled, isThrottled := errors.AsType[*ThrottledError](err)
		if !isThrottled {
			return outcome(ctx, reply, err)
		}
		wait := cmp.Or(throttled.After, backoff)
		if wait > time.Until(j.seen.Deadline) {
			return outcome(ctx, reply, fmt.Errorf("%w: it asks for a wait of %v, which is past the budget of time", ErrRejected, wait))
		}
		_ = j.report(ctx, contracts.WorkerReport{Kind: contracts.ReportProgress, Message: fmt.Sprintf("waiting %v, as the model's provider asks", wait)})
		if !sleep(ctx, wait) {
			unsent := outcome(ctx, reply, ctx.Err())
			unsent.Tokens = new(int64)
			return unsent
		}
	}
}

// outcome is the report on a model call.
func outcome(ctx context.Context, reply Reply, err error) contracts.WorkerReport {
	var report contracts.WorkerReport
	switch source, found := lastPythonBlock(reply.Text); {
	case err != nil && errors.Is(context.Cause(ctx), errCancelled):
		return contracts.WorkerReport{Kind: contracts.ReportCancelled}
	case errors.Is(err, ErrRejected) && ctx.Err() == nil:
		report = failure(contracts.AttemptRejected, "%v", err)
		report.GiveUp, reply.Tokens = true, new(int64)
	case err != nil:
		return failure(contracts.AttemptLostReply, "the model's reply was lost: %v", err)
	case reply.Ending == CutOff:
		report = failure(contracts.AttemptCutOff, "the model's reply was cut off at the limit on its length")
	case reply.Ending == Refused:
		report = failure(contracts.AttemptRefusal, "the model declined: %.500s", reply.Text)
	case !found:
		report = failure(contracts.AttemptNoCode, "the model's reply has no fenced Python block: %.500s", reply.Text)
	case len(source) > contracts.MaxSourceBytes:
		report = failure(contracts.FailureCode(contracts.LimitExceeded), "the source is over the limit of %s", contracts.FormatBytes(contracts.MaxSourceBytes))
	default:
		report = contracts.WorkerReport{Kind: contracts.ReportCandidate, Source: source}
	}
	report.Tokens = reply.Tokens
	return report
}

func failure(code contracts.FailureCode, format string, args ...any) contracts.WorkerReport {
	message := strings.ToValidUTF8(fmt.Sprintf("%.2000s", fmt.Sprintf(format, args...)), "")
	return contracts.WorkerReport{Kind: contracts.ReportFailure, Code: code, Message: message}
}
