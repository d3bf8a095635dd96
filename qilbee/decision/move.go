package decision

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
)

// MoveSpec is move.v1 with its parameters. The holdout and the scorer are those
// on which the baseline was accepted, since that is what its record shows.
func MoveSpec(accepting, inForce contracts.PolicySpec) contracts.PolicySpec {
	return contracts.PolicySpec{
		Rule:              contracts.RuleMove,
		Holdout:           accepting.Holdout,
		Scorer:            accepting.Scorer,
		MaxFailureRate:    accepting.MaxFailureRate,
		MaxMeanCPUMS:      inForce.MaxMeanCPUMS,
		MaxP95WallMS:      inForce.MaxP95WallMS,
		LiveEval:          inForce.LiveEval,
		HiddenWithNetwork: inForce.HiddenWithNetwork,
	}
}

func remaining(results []contracts.CaseResult) []contracts.CaseResult {
	return slices.DeleteFunc(slices.Clone(results), func(r contracts.CaseResult) bool { return r.Erased })
}

// noRegression is the rule move.v1: the holdout's total score must not fall.
func noRegression(holdout []contracts.CaseResult, policy contracts.PolicySpec) judgement {
	const rounding = 1e-9
	var now, before, failures float64
	for _, result := range holdout {
		now, before = now+score(result.Candidate), before+score(baselineOf(result))
		if score(result.Candidate) == 0 {
			failures++
		}
	}
	reason := fmt.Sprintf("it scores %.4g on the holdout's %d cases, where it had %.4g", now, len(holdout), before)
	if now < before-rounding {
		return judgement{contracts.VerdictRejected, reason, nil}
	}
	if excess := overFailureRate(failures/float64(len(holdout)), policy); excess != "" {
		return judgement{contracts.VerdictRejected, excess, nil}
	}
	return judgement{contracts.VerdictAccepted, reason, nil}
}

// AnswersMove reports whether an earlier evaluation of a move still answers it, or the move needs another.
// current is the number of the release that the move would replace, or 0 if the artifact is not the current one.
func AnswersMove(e contracts.Evaluation, tool contracts.Tool, current int) bool {
	switch verdict := cmp.Or(e.Decision, new(contracts.Decision)).Verdict; {
	case verdict == contracts.VerdictAccepted && current > 0:
		// An acceptance can be released only over the release that it was bound to (R3).
		return e.BaselineRelease == current
	case verdict == contracts.VerdictRejected && e.Move.HeldCases:
		// Cases that stood in for the artifact's own keep it back only while the tool holds them.
		return e.Suite == tool.Suite && e.HiddenSuite == tool.HiddenSuite
	}
	return Holds(e)
}
