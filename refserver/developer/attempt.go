package developer

import (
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

	reply, errModel := j.generate(wanted, prompt)
	report, pause := outcome(wanted, reply, errModel, functionName(j.seen, j.brief)), retryPause
	if lost, ok := errors.AsType[*LostError](errModel); ok && report.Code == contracts.AttemptLostReply {
		if pause = max(pause, lost.After); lost.After > max(time.Until(j.seen.Deadline), 0) {
			report.GiveUp, report.Message = true, report.Message+"; "+tooLong(lost.After)
		}
	}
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
		j.wait(wanted, pause) // or an outage would use up every attempt at once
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
func (j *job) generate(ctx context.Context, prompt Prompt) (Reply, error) {
	for backoff := retryPause; ; backoff = min(2*backoff, time.Minute) {
		reply, err := j.Generator.Generate(ctx, prompt)
		throttled, isThrottled := errors.AsType[*ThrottledError](err)
		if !isThrottled {
			return reply, err
		}
		pause := max(throttled.After, backoff)
		if pause > time.Until(j.seen.Deadline) {
			return Reply{}, fmt.Errorf("%w: %s", ErrRejected, tooLong(pause))
		}
		if !j.wait(ctx, pause) {
			return Reply{Tokens: new(int64)}, ctx.Err()
		}
	}
}

// wait says why nothing is happening, and reports whether the pause ran its course.
func (j *job) wait(ctx context.Context, pause time.Duration) bool {
	_ = j.report(ctx, contracts.WorkerReport{Kind: contracts.ReportProgress, Message: fmt.Sprintf("waiting %v for the model's provider", pause)})
	return sleep(ctx, pause)
}

func tooLong(pause time.Duration) string {
	return fmt.Sprintf("it needs a wait of %v, which is past the budget of time", pause)
}

// outcome is the report on a model call.
func outcome(ctx context.Context, reply Reply, err error, function string) contracts.WorkerReport {
	var report contracts.WorkerReport
	switch source, found := candidateIn(reply.Text, function); {
	case err != nil && errors.Is(context.Cause(ctx), errCancelled):
		report.Kind = contracts.ReportCancelled
	case errors.Is(err, ErrRejected) && ctx.Err() == nil:
		report = failure(contracts.AttemptRejected, "%v", err)
		report.GiveUp = true
		if _, perhapsBilled := errors.AsType[*LostError](err); !perhapsBilled {
			reply.Tokens = new(int64)
		}
	case err != nil:
		report = failure(contracts.AttemptLostReply, "the model's reply was lost: %v", err)
	case reply.Ending == CutOff:
		report = failure(contracts.AttemptCutOff, "the model's reply was cut off at the limit on its length")
	case reply.Ending == Refused:
		report = failure(contracts.AttemptRefusal, "the model declined: %.500s", reply.Text)
	case !found:
		report = failure(contracts.AttemptNoCode, "the model's reply has no fenced Python block with code in it: %.500s", reply.Text)
	case len(source) > contracts.MaxSourceBytes:
		report = failure(contracts.FailureCode(contracts.LimitExceeded), "the source is over the limit of %s", contracts.FormatBytes(contracts.MaxSourceBytes))
	default:
		report = contracts.WorkerReport{Kind: contracts.ReportCandidate, Source: source}
	}
	// A count that the platform would refuse is unknown, and no reason to drop a paid reply.
	if used := reply.Tokens; used != nil && *used >= 0 && *used <= development.MaxTokens {
		report.Tokens = used
	}
	return report
}

func failure(code contracts.FailureCode, format string, args ...any) contracts.WorkerReport {
	message := strings.ToValidUTF8(fmt.Sprintf("%.2000s", fmt.Sprintf(format, args...)), "")
	return contracts.WorkerReport{Kind: contracts.ReportFailure, Code: code, Message: message}
}
