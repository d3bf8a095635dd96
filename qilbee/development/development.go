// Package development is the state machine of a request for a tool or a
// repair. It is pure: Apply returns what must be stored, and the caller does the I/O.
package development

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// MaxTokens bounds a budget, and any count in a report.
const MaxTokens = 1_000_000_000

const (
	maxAttempts = 100
	maxTime     = 24 * time.Hour
)

// Event is something done to, or learned of, a development.
type Event interface {
	apply(d *contracts.Development, now time.Time) error
}

// Open starts a development, with the default for each part of its budget that is left out.
func Open(d contracts.Development, now time.Time) (contracts.Development, error) {
	b := d.Budget.Or(contracts.DefaultBudget())
	switch {
	case b.Attempts < 0 || b.Tokens < 0 || b.TimeMS < 0:
		return d, contracts.InvalidRequest.Errorf("a budget must be positive")
	case b.Attempts > maxAttempts || b.Tokens > MaxTokens || b.TimeMS > maxTime.Milliseconds():
		return d, contracts.LimitExceeded.Errorf(
			"a budget may be at most %d attempts, %d tokens and %v", maxAttempts, MaxTokens, maxTime,
		)
	case d.Cases == 0 && !Automatic(d):
		return d, contracts.InvalidCases.Errorf(
			"%s has no cases, so nothing would tell a good candidate from a bad one: give it some", d.Tool,
		)
	}
	d.Budget, d.Revision = b, 1
	note(&d, now, d.RequestedBy, "requested")
	settle(&d, now)
	return d, nil
}

// Apply returns the development after an event, and whether that is a change.
// A final development never changes.
func Apply(
	before contracts.Development, event Event, now time.Time,
) (next contracts.Development, changed bool, err error) {
	next = before
	next.Attempts, next.History = slices.Clone(before.Attempts), slices.Clone(before.History)
	if err := event.apply(&next, now); err != nil || before.State.Final() {
		return before, false, err
	}
	settle(&next, now)
	if _, renewal := event.(Renew); renewal || reflect.DeepEqual(next, before) {
		return next, renewal, nil
	}
	next.Revision++
	return next, true, nil
}

// Due is when the development next needs a Tick, or zero.
func Due(d contracts.Development) time.Time {
	switch {
	case d.State.Final() || d.State == contracts.DevelopmentUnknown:
		return time.Time{}
	case held(d) && d.Lease.Until.Before(d.Deadline):
		return d.Lease.Until
	}
	return d.Deadline
}

// Testing reports whether an attempt's candidate is what the development waits for.
func Testing(d contracts.Development, attempt int) bool {
	return attempt == len(d.Attempts) && latest(&d).State == contracts.AttemptTesting
}

// HeldBy reports whether a worker has the lease.
func HeldBy(d contracts.Development, worker string) bool { return held(d) && d.Lease.Worker == worker }

// settle works out the usage and the state from everything else.
func settle(d *contracts.Development, now time.Time) {
	d.Usage = total(d.Attempts)
	last := latest(d)
	switch open := last.State == contracts.AttemptGenerating || last.State == contracts.AttemptTesting; {
	case d.State.Final():
	case last.State == contracts.AttemptPassed:
		concludeSuccess(d, now)
	case d.State == contracts.DevelopmentUnknown:
	case d.CancelRequested && (open || held(*d)):
		d.State = contracts.DevelopmentCancelling
	case d.CancelRequested:
		end(d, now, contracts.DevelopmentCancelled, "it was cancelled while no worker held it")
	case !open && len(d.Attempts) >= d.Budget.Attempts:
		end(
			d, now, contracts.DevelopmentFailed,
			fmt.Sprintf("no candidate passed within the budget of %d attempts", d.Budget.Attempts),
		)
	case !open && TokensLeft(*d) <= 0:
		end(
			d, now, contracts.DevelopmentFailed,
			fmt.Sprintf("no candidate passed within the budget of %d tokens", d.Budget.Tokens),
		)
	case open || held(*d):
		d.State = contracts.DevelopmentRunning
	default:
		d.State = contracts.DevelopmentRequested
	}
}

// concludeSuccess lets a passing candidate stand only if its cost is known to fit the budget.
func concludeSuccess(d *contracts.Development, now time.Time) {
	last := latest(d)
	switch cost := *cmp.Or(d.Usage.Charged, &d.Usage.AtLeast); {
	case cost > d.Budget.Tokens:
		end(d, now, contracts.DevelopmentFailed, fmt.Sprintf(
			"attempt %d passed, but at %d tokens it is over the budget of %d", last.Number, cost, d.Budget.Tokens,
		))
	case d.Usage.Charged == nil:
		d.State, d.Lease.Until = contracts.DevelopmentUnknown, time.Time{}
		d.Reason = fmt.Sprintf(
			"attempt %d passed, but a model call has no known usage and no ceiling; it waits for that usage, or to be resolved",
			last.Number,
		)
	default:
		d.Candidate = last.Candidate
		end(d, now, contracts.DevelopmentSucceeded, fmt.Sprintf("attempt %d passed every case", last.Number))
	}
}

func total(attempts []contracts.DevelopmentAttempt) contracts.TokenUsage {
	var known, charged int64
	exact, bounded := true, true
	for _, attempt := range attempts {
		known += *cmp.Or(attempt.Tokens, new(int64))
		charged += *cmp.Or(attempt.Tokens, attempt.MaxTokens, new(int64))
		exact, bounded = exact && attempt.Tokens != nil, bounded && cmp.Or(attempt.Tokens, attempt.MaxTokens) != nil
	}
	usage := contracts.TokenUsage{AtLeast: known}
	if exact {
		usage.Tokens = &known
	}
	if bounded {
		usage.Charged = &charged
	}
	return usage
}

func held(d contracts.Development) bool { return !d.Lease.Until.IsZero() }

// latest is the last attempt, or a blank one that belongs to nothing.
func latest(d *contracts.Development) *contracts.DevelopmentAttempt {
	if len(d.Attempts) == 0 {
		return new(contracts.DevelopmentAttempt)
	}
	return &d.Attempts[len(d.Attempts)-1]
}

// closeAttempt ends the last attempt, if it is open.
func closeAttempt(d *contracts.Development, now time.Time, state contracts.AttemptState, failure *contracts.Failure) {
	if last := latest(d); last.State == contracts.AttemptGenerating || last.State == contracts.AttemptTesting {
		last.State, last.Failure, last.EndedAt = state, failure, now
	}
}

func end(d *contracts.Development, now time.Time, state contracts.DevelopmentState, reason string) {
	closeAttempt(d, now, contracts.AttemptCancelled, nil)
	d.State, d.Reason, d.Progress, d.Lease.Until = state, reason, "", time.Time{}
	note(d, now, "", string(state))
}

func note(d *contracts.Development, now time.Time, by, what string) {
	d.History = append(d.History, contracts.DevelopmentEvent{At: now, By: by, What: what})
}
