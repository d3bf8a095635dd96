package decision

import (
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// PassesOnRecord returns, for each of a group's cases, the run in which the candidate of an earlier evaluation
// passed that very case, or nil. Such a run may stand for a baseline's only on a case that must pass, where the
// baseline's grade decides nothing. So there is none on a holdout.
func PassesOnRecord(group Group, cases []contracts.Case, earlier contracts.Export) []*contracts.CaseRun {
	var held []contracts.Case
	var results []contracts.CaseResult
	switch group {
	case Visible:
		held, results = earlier.Suite.Cases, earlier.Results
	case HiddenCases:
		held, results = earlier.HiddenSuite.Cases, earlier.HiddenResults.Cases
	case HoldoutSet:
	}
	passes := map[digest.Digest]*contracts.CaseRun{}
	for i := range min(len(held), len(results)) {
		run := &results[i].Candidate
		if sum, err := digest.Of(held[i]); err == nil && !held[i].Erased && run.Grade == contracts.GradePassed {
			passes[sum] = run
		}
	}
	runs := make([]*contracts.CaseRun, len(cases))
	for i := 0; i < len(cases) && len(passes) > 0; i++ {
		if sum, err := digest.Of(cases[i]); err == nil {
			runs[i] = passes[sum]
		}
	}
	return runs
}
