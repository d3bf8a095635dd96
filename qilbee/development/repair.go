package development

import (
	"errors"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
)

// ErrSamplesErased ends a repair of a failure group, which has nothing left to test its candidates on.
var ErrSamplesErased = errors.New("the failing calls that it was to repair have all been erased")

// Automatic reports whether the platform started a development, to repair a failure group (R9).
func Automatic(d contracts.Development) bool { return d.Repairs.Group != "" }

// ReplayFailure is why a replay fails an attempt, or nil. unfixed is how many of a group's calls still meet a bug.
// The message has no count, since a key that may not read calls can read it.
func ReplayFailure(counts contracts.ReplayCounts, unfixed int) *contracts.Failure {
	switch outcome := counts.Outcome(); {
	case outcome == contracts.ReplayChanged:
		return &contracts.Failure{
			Code:    contracts.AttemptAnswersChanged,
			Message: "it passed the cases, but changes answers to recent calls",
		}
	case unfixed > 0:
		return &contracts.Failure{
			Code:    contracts.AttemptBugRemains,
			Message: "it passed the cases, but a call that it was to repair still meets a bug",
		}
	case outcome == contracts.ReplayIncomplete:
		return &contracts.Failure{
			Code:    contracts.AttemptReplayIncomplete,
			Message: "it passed the cases, but the platform could not replay recent calls on it",
		}
	}
	return nil
}

// sawCalls reports whether the model may have been shown calls that the development only refers to.
func sawCalls(d contracts.Development) bool {
	changed := func(a contracts.DevelopmentAttempt) bool {
		return a.Failure != nil && a.Failure.Code == contracts.AttemptAnswersChanged
	}
	return Automatic(d) || (!d.HideReplays && slices.ContainsFunc(d.Attempts, changed))
}
