package decision

import (
	"errors"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
)

// ErrErased is what Verify says of an export that lacks evidence because of an erasure.
var ErrErased = errors.New("some of its cases or results were erased, so it can no longer be recomputed")

func checkNotErased(x contracts.Export) error {
	for _, receipt := range x.Receipts {
		if receipt.PayloadErased {
			return ErrErased
		}
	}
	if slices.ContainsFunc([]contracts.Suite{x.Suite, x.HiddenSuite, x.Holdout}, contracts.Suite.HasErased) {
		return ErrErased
	}
	return nil
}

// MayQuote reports whether a run has a note, which may quote its case's input as a refusal does.
func MayQuote(a contracts.CaseRun) bool { return a.Note != "" && a.Note != contracts.ErasedText }

// HasNote reports whether either side of a result MayQuote its case.
func HasNote(result contracts.CaseResult) bool {
	return MayQuote(result.Candidate) || MayQuote(baselineOf(result))
}

// EraseNotes returns results without the notes on the suite's erased cases.
func EraseNotes(results []contracts.CaseResult, suite contracts.Suite) (remains []contracts.CaseResult, changed bool) {
	remains = slices.Clone(results)
	for i := range min(len(results), len(suite.Cases)) {
		if result := &remains[i]; suite.Cases[i].Erased && HasNote(*result) {
			result.Candidate, changed = withoutNote(result.Candidate), true
			if result.Baseline != nil {
				result.Baseline = new(withoutNote(*result.Baseline))
			}
		}
	}
	return remains, changed
}

func withoutNote(a contracts.CaseRun) contracts.CaseRun {
	if MayQuote(a) {
		a.Note = contracts.ErasedText
	}
	return a
}
