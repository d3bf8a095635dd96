package development

import (
	"cmp"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// Report is a worker's word.
type Report struct {
	Worker string
	contracts.WorkerReport
	// A candidate's source was pushed as Artifact, or else was refused with Fault.
	Artifact digest.Digest
	Fault    *contracts.Failure
}

func (e Report) apply(d *contracts.Development, now time.Time) error {
	if err := cmp.Or(e.check(), e.authorise(*d)); err != nil {
		return err
	}
	if e.Revision != d.Revision {
		return contracts.RevisionMismatch.Errorf(
			"development %s is at revision %d, not %d: read it, and report again under a new ID", d.ID, d.Revision,
			e.Revision,
		)
	}
	if e.Kind == contracts.ReportReserve {
		return e.reserve(d, now)
	}
	// A worker quotes such a reply, which may repeat a caller's input where no erasure would look.
	if (e.Code == contracts.AttemptNoCode || e.Code == contracts.AttemptRefusal) && sawCalls(*d) {
		e.Message = "the model's reply has no code, and is not kept, since it may quote a call"
	}
	if err := e.account(d); err != nil {
		return err
	}
	switch calling := latest(d).State == contracts.AttemptGenerating; {
	case e.Kind == contracts.ReportProgress:
		d.Progress = cmp.Or(e.Message, d.Progress)
	case e.Kind == contracts.ReportCancelled && d.CancelRequested && latest(d).State != contracts.AttemptPassed:
		end(d, now, contracts.DevelopmentCancelled, "its worker confirmed the cancel")
	case e.Kind == contracts.ReportCancelled:
		return contracts.InvalidRequest.Errorf("development %s has no cancel to confirm", d.ID)
	case e.GiveUp:
		closeAttempt(d, now, contracts.AttemptFailed, e.failure())
		end(d, now, contracts.DevelopmentFailed, e.Message)
	case !calling:
		return contracts.InvalidRequest.Errorf("development %s has no model call open: reserve one first", d.ID)
	case e.Kind == contracts.ReportFailure || e.Fault != nil:
		closeAttempt(d, now, contracts.AttemptFailed, cmp.Or(e.Fault, e.failure()))
	default:
		latest(d).State, latest(d).Candidate = contracts.AttemptTesting, e.Artifact
	}
	return nil
}

func (e Report) failure() *contracts.Failure {
	return &contracts.Failure{Code: e.Code, Message: e.Message}
}

func (e Report) check() error {
	inRange := func(tokens *int64) bool { return tokens == nil || (*tokens >= 0 && *tokens <= MaxTokens) }
	switch {
	case !slices.Contains([]contracts.ReportKind{
		contracts.ReportReserve, contracts.ReportCandidate, contracts.ReportFailure, contracts.ReportProgress, contracts.ReportCancelled,
	}, e.Kind):
		return contracts.InvalidRequest.Errorf("a report's kind is reserve, candidate, failure, progress or cancelled")
	case !inRange(e.Tokens) || !inRange(e.MaxTokens):
		return contracts.InvalidRequest.Errorf("tokens must be from 0 to %d", MaxTokens)
	case (e.Kind == contracts.ReportFailure) != (e.Code != "") || (e.GiveUp && e.Code == ""):
		return contracts.InvalidRequest.Errorf("a failure has a code, and no other report has one or gives up")
	case e.Kind == contracts.ReportReserve && e.Tokens != nil:
		return contracts.InvalidRequest.Errorf("a reservation has max_tokens, and no tokens yet")
	}
	return cmp.Or(
		contracts.CheckSize("the message", len(e.Message), contracts.MaxTextBytes),
		contracts.CheckSize("the code", len(e.Code), 64), contracts.CheckSize("the model's name", len(e.Model), 256),
	)
}

// authorise lets a worker whose lease has ended say only what it alone can know:
// what its own call used, and that it has stopped.
func (e Report) authorise(d contracts.Development) error {
	attempt := e.subject(&d)
	own := !d.State.Final() && attempt.Worker == e.Worker && attempt.Fence == e.Fence
	lateUsage := e.Kind == contracts.ReportProgress && e.Tokens != nil && e.Message == ""
	lateConfirmation := e.Kind == contracts.ReportCancelled && d.State == contracts.DevelopmentUnknown &&
		attempt.Number == len(d.Attempts)
	if own && (lateUsage || lateConfirmation) {
		return nil
	}
	return checkHolder(d, e.Worker, e.Fence)
}

// subject is the attempt whose tokens the report gives.
func (e Report) subject(d *contracts.Development) *contracts.DevelopmentAttempt {
	if number := cmp.Or(e.Attempt, len(d.Attempts)); number >= 1 && number <= len(d.Attempts) {
		return &d.Attempts[number-1]
	}
	return new(contracts.DevelopmentAttempt)
}

func (e Report) account(d *contracts.Development) error {
	switch attempt := e.subject(d); {
	case e.Tokens == nil:
	case attempt.Worker != e.Worker:
		return contracts.InvalidRequest.Errorf("the tokens are for no attempt of this worker's")
	case attempt.Tokens != nil && *e.Tokens < *attempt.Tokens:
		return contracts.InvalidRequest.Errorf(
			"attempt %d is known to have used %d tokens, and that never decreases", attempt.Number, *attempt.Tokens,
		)
	default:
		attempt.Tokens = e.Tokens
	}
	return nil
}

func (e Report) reserve(d *contracts.Development, now time.Time) error {
	switch last, left := latest(d), TokensLeft(*d); {
	case last.State == contracts.AttemptGenerating || last.State == contracts.AttemptTesting:
		return contracts.StillOpen.Errorf("attempt %d is still %s", last.Number, last.State)
	case d.CancelRequested:
		return contracts.BudgetExhausted.Errorf("development %s is being cancelled: confirm that", d.ID)
	case !now.Before(d.Deadline):
		return contracts.BudgetExhausted.Errorf("the time of development %s is up", d.ID)
	case e.MaxTokens != nil && *e.MaxTokens > left:
		return contracts.BudgetExhausted.Errorf(
			"a call of up to %d tokens does not fit the %d that are left", *e.MaxTokens, left,
		)
	}
	d.Progress = ""
	d.Attempts = append(d.Attempts, contracts.DevelopmentAttempt{
		Number:    len(d.Attempts) + 1,
		State:     contracts.AttemptGenerating,
		Worker:    e.Worker,
		Fence:     e.Fence,
		Model:     e.Model,
		MaxTokens: e.MaxTokens,
		StartedAt: now,
	})
	return nil
}

// TokensLeft is the most that the next call may reserve.
func TokensLeft(d contracts.Development) int64 {
	left := d.Budget.Tokens
	for _, attempt := range d.Attempts {
		left -= *cmp.Or(attempt.Tokens, attempt.MaxTokens, new(int64))
	}
	return left
}
