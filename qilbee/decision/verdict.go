package decision

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
)

type judgement struct {
	verdict    contracts.Verdict
	reason     string
	statistics *contracts.Statistics
}

func candidateOf(r contracts.CaseResult) contracts.CaseRun { return r.Candidate }

func baselineOf(r contracts.CaseResult) contracts.CaseRun {
	return *cmp.Or(r.Baseline, new(contracts.CaseRun))
}

// CountUnknown counts the paired results in which a side has no known outcome.
func CountUnknown(e contracts.Evaluation, results []contracts.CaseResult) (count int) {
	known := func(a contracts.CaseRun) bool {
		return a.Grade == contracts.GradePassed || a.Grade == contracts.GradeFailed
	}
	for _, result := range results {
		if !known(result.Candidate) || (e.Baseline != "" && !known(baselineOf(result))) {
			count++
		}
	}
	return count
}

func tally(
	results []contracts.CaseResult, side func(contracts.CaseResult) contracts.CaseRun,
) (counted contracts.Tally) {
	for _, result := range results {
		switch side(result).Grade {
		case contracts.GradePassed:
			counted.Passed++
		case contracts.GradeFailed:
			counted.Failed++
		default:
			counted.Unknown++
		}
	}
	return counted
}

// judge applies the policy's rule. On the cases that must pass, the baseline's
// grades only show which failures are regressions.
func judge(
	e contracts.Evaluation, policy contracts.PolicySpec, visible []contracts.CaseResult, hidden contracts.HiddenResults,
) judgement {
	visible, hidden.Cases, hidden.Holdout = remaining(visible), remaining(hidden.Cases), remaining(hidden.Holdout)
	required := slices.Concat(visible, hidden.Cases)
	all, must := slices.Concat(required, hidden.Holdout), tally(required, candidateOf)
	unknown, unmetered := must.Unknown+CountUnknown(e, hidden.Holdout), 0
	for _, result := range all {
		if !result.Candidate.Usage.Known() {
			unmetered++
		}
	}
	switch {
	case len(all) == 0:
		return judgement{contracts.VerdictIncomplete, "every case was erased", nil}
	case must.Failed > 0:
		return judgement{
			contracts.VerdictRejected,
			fmt.Sprintf("%d of %d cases failed", must.Failed, len(required)),
			nil,
		}
	case unknown > 0:
		return judgement{
			contracts.VerdictIncomplete,
			fmt.Sprintf("%d of %d cases have no known outcome", unknown, len(all)),
			nil,
		}
	case unmetered > 0:
		return judgement{
			contracts.VerdictUnknownConsumption,
			fmt.Sprintf("%d of %d cases have no known usage", unmetered, len(all)),
			nil,
		}
	}

	r := judgement{contracts.VerdictAccepted, fmt.Sprintf("%d of %d cases passed", len(required), len(required)), nil}
	if policy.Rule == contracts.RulePaired {
		r = compare(hidden.Holdout, policy, e.Attempt)
		if shortfall := underFloor(hidden.Holdout, e.Hidden.Floor); shortfall != "" &&
			r.verdict == contracts.VerdictAccepted {
			r.verdict, r.reason = contracts.VerdictRejected, shortfall
		}
	}
	if policy.Rule == contracts.RuleMove && len(hidden.Holdout) > 0 {
		r = noRegression(hidden.Holdout, policy)
	}
	// Group by group, or a proposer could dilute the hidden cases with cheap ones.
	groups := [][]contracts.CaseResult{visible, hidden.Cases, hidden.Holdout}
	for _, group := range groups {
		if excess := overCeiling(withoutDelay(group), policy); excess != "" && r.verdict == contracts.VerdictAccepted {
			r.verdict, r.reason = contracts.VerdictRejected, excess
		}
	}
	for _, group := range groups {
		if excess := overCeiling(group, policy); excess != "" && r.verdict == contracts.VerdictAccepted {
			r.verdict, r.reason = contracts.VerdictIncomplete, excess+", but its executor delayed it"
		}
	}
	return r
}

// withoutDelay gives the candidate's times as they would have been on an idle machine.
func withoutDelay(results []contracts.CaseResult) []contracts.CaseResult {
	results = slices.Clone(results)
	for i := range results {
		usage := &results[i].Candidate.Usage
		usage.WallMS = new(*usage.WallMS - usage.DelayMS)
	}
	return results
}

// compare is the rule paired.v1.
func compare(holdout []contracts.CaseResult, policy contracts.PolicySpec, attempt int) judgement {
	s := &contracts.Statistics{MinEffect: policy.MinEffect, Alpha: AttemptAlpha(policy.Alpha, attempt)}
	counted, failures, total := gains{}, 0, 0.0
	for _, result := range holdout {
		gain := score(result.Candidate) - baselineScore(result.Baseline)
		failed := score(result.Candidate) == 0
		if failed {
			failures++
		}
		// A loss still counts, or a proposer could drop it by making its input visible under a weaker check.
		if result.Seen && gain >= policy.MinEffect && !failed {
			s.Excluded++
			continue
		}
		counted[gain]++
		total += gain
		switch {
		case gain > 0:
			s.Wins++
		case gain < 0:
			s.Losses++
		default:
			s.Ties++
		}
	}
	cases := float64(max(1, s.Wins+s.Ties+s.Losses))
	s.MeanGain, s.FailureRate, s.LowerBound = total/cases, float64(failures)/cases, counted.lowerBound(s.Alpha)

	bound := fmt.Sprintf("the mean gain is at least %.3f at alpha %.3g", s.LowerBound, s.Alpha)
	if !counted.rulesOut(policy.MinEffect, s.Alpha) {
		s.MoreCases = counted.moreCases(policy.MinEffect, AttemptAlpha(policy.Alpha, attempt+1))
		return judgement{
			contracts.VerdictRejected,
			fmt.Sprintf("%s, which is not above %g", bound, policy.MinEffect),
			s,
		}
	}
	s.MoreCases = new(int)
	if excess := overFailureRate(s.FailureRate, policy); excess != "" {
		return judgement{contracts.VerdictRejected, excess, s}
	}
	return judgement{contracts.VerdictAccepted, fmt.Sprintf("%s, which is above %g", bound, policy.MinEffect), s}
}

func overFailureRate(rate float64, policy contracts.PolicySpec) string {
	if policy.MaxFailureRate == nil || rate <= *policy.MaxFailureRate {
		return ""
	}
	return fmt.Sprintf("the failure rate is %.3f, over the ceiling of %g", rate, *policy.MaxFailureRate)
}

func score(a contracts.CaseRun) float64 {
	switch {
	case a.Score != nil:
		return *a.Score
	case a.Grade == contracts.GradePassed:
		return 1
	}
	return 0
}

// baselineScore is 0 if there is no baseline, and 1 if load may have stopped it (R2).
func baselineScore(a *contracts.CaseRun) float64 {
	switch {
	case a == nil:
		return 0
	case a.Starved:
		return 1
	}
	return score(*a)
}

// overCeiling needs the candidate's usage to be known in every result.
func overCeiling(results []contracts.CaseResult, policy contracts.PolicySpec) string {
	if len(results) == 0 {
		return ""
	}
	var cpu int64
	walls := make([]int64, len(results))
	for i, result := range results {
		cpu, walls[i] = cpu+*result.Candidate.Usage.CPUMS, *result.Candidate.Usage.WallMS
	}
	slices.Sort(walls)
	mean, p95 := float64(cpu)/float64(len(results)), walls[(95*len(walls)+99)/100-1]
	switch {
	case policy.MaxMeanCPUMS > 0 && mean > float64(policy.MaxMeanCPUMS):
		return fmt.Sprintf("the mean processor time is %.0f ms, over the ceiling of %d ms", mean, policy.MaxMeanCPUMS)
	case policy.MaxP95WallMS > 0 && p95 > policy.MaxP95WallMS:
		return fmt.Sprintf(
			"the 95th percentile of the time is %d ms, over the ceiling of %d ms", p95, policy.MaxP95WallMS,
		)
	}
	return ""
}
