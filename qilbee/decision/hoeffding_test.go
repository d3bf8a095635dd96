package decision_test

import (
	"slices"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/decision"
)

func TestHoeffding(t *testing.T) {
	arm := func(count int, outcome contracts.TrialOutcome, rest ...contracts.TrialOutcome) []contracts.TrialOutcome {
		return append(slices.Repeat([]contracts.TrialOutcome{outcome}, count), rest...)
	}
	const won, lost = contracts.TrialSuccess, contracts.TrialFailure
	// The first four are the protocol's own cases. Each bound is the effect less sqrt(2 ln 20 / n), rounded down.
	for name, c := range map[string]struct {
		baselines, treatments []contracts.TrialOutcome
		ceiling               float64
		status                contracts.ComparisonStatus
		effect, bound         float64
	}{
		"64 of 64":            {arm(64, lost), arm(64, won), 0.25, contracts.Improved, 1, 0.694031646164},
		"2 of 2":              {arm(2, lost), arm(2, won), 0.25, contracts.NotImproved, 1, -0.730818382603},
		"one outcome missing": {arm(64, lost), arm(63, won, contracts.TrialMissing), 0.25, contracts.Improved, 63.0 / 64, 0.678406646164},
		"over the ceiling":    {arm(64, lost), arm(63, won, lost), 0, contracts.NotImproved, 63.0 / 64, 0.678406646164},
		"an unknown baseline": {arm(63, lost, contracts.TrialUnknown), arm(64, won), 0.25, contracts.Insufficient, 0, 0},
		"one never attempted": {arm(64, lost), arm(63, won), 0.25, contracts.Insufficient, 0, 0},
	} {
		d, err := decision.Hoeffding{
			Alpha:              0.05,
			MinimumEffect:      0.1,
			MaximumFailureRate: c.ceiling,
			Pairs:              len(c.baselines),
		}.Judge(c.baselines, c.treatments)
		if err != nil || d.Status != c.status || (d.Effect == nil) != (c.status == contracts.Insufficient) {
			t.Errorf("%s: %+v, %v", name, d, err)
		} else if d.Effect != nil && (*d.Effect != c.effect || *d.Uncertainty.LowerBound != c.bound) {
			t.Errorf("%s: effect %v, bound %v", name, *d.Effect, *d.Uncertainty.LowerBound)
		}
	}
}
