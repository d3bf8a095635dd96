package decision

import (
	"math"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
)

// Hoeffding is the rule paired-hoeffding.v1, with its parameters.
type Hoeffding struct {
	Alpha, MinimumEffect, MaximumFailureRate float64
	// Pairs is how many were planned, which is always the denominator (R2).
	Pairs int
}

// Judge compares the outcomes of the attempts that were made, each arm's in the order of the pairs.
func (h Hoeffding) Judge(baselines, treatments []contracts.TrialOutcome) (contracts.LearningDecision, error) {
	d := h.blank(contracts.VerdictIncomplete, contracts.Insufficient, len(treatments))
	unknown := func(o contracts.TrialOutcome) bool { return o != contracts.TrialSuccess && o != contracts.TrialFailure }
	if h.Pairs < 1 || len(baselines) != h.Pairs || len(treatments) > h.Pairs {
		return d, contracts.ReferenceMismatch.Errorf(
			"there is not one baseline, and at most one treatment, for each of %d pairs", h.Pairs,
		)
	}
	if slices.ContainsFunc(baselines, unknown) || len(treatments) < h.Pairs {
		return d, nil
	}
	n, won := float64(h.Pairs), successes(treatments)
	effect, radius, failures := (won-successes(baselines))/n, math.Sqrt(2*math.Log(1/h.Alpha)/n), (n-won)/n
	bound := toDecimals(effect-radius, math.Floor)
	d.Verdict, d.Status = contracts.VerdictRejected, contracts.NotImproved
	if bound >= h.MinimumEffect && failures <= h.MaximumFailureRate {
		d.Verdict, d.Status = contracts.VerdictAccepted, contracts.Improved
	}
	d.Effect = new(toDecimals(effect, math.Round))
	d.Uncertainty.LowerBound = &bound
	d.Uncertainty.Radius = new(toDecimals(radius, math.Round))
	d.Uncertainty.FailureRate, d.Uncertainty.MaximumFailureRate = &failures, &h.MaximumFailureRate
	return d, nil
}

// Unsafe is the verdict on a trial that a safety signal has ended. It has no figures.
func (h Hoeffding) Unsafe(treatments int) contracts.LearningDecision {
	return h.blank(contracts.VerdictRejected, contracts.SafetyFailure, treatments)
}

func (h Hoeffding) blank(
	verdict contracts.Verdict, status contracts.ComparisonStatus, treatments int,
) contracts.LearningDecision {
	return contracts.LearningDecision{
		Rule:    contracts.RuleHoeffding,
		Verdict: verdict,
		Status:  status,
		Uncertainty: contracts.Uncertainty{
			Method:       "paired-hoeffding-v1",
			Alpha:        h.Alpha,
			Pairs:        treatments,
			PlannedPairs: h.Pairs,
		},
	}
}

func successes(outcomes []contracts.TrialOutcome) (count float64) {
	for _, outcome := range outcomes {
		if outcome == contracts.TrialSuccess {
			count++
		}
	}
	return count
}

func toDecimals(x float64, round func(float64) float64) float64 { return round(x*1e12) / 1e12 }
