package decision

import (
	"cmp"
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
)

// Floor is the mean score on the holdout that a candidate must reach when a revocation has left no
// baseline, since nearly anything beats no tool. record, if there is one, has the revoked release's results.
func Floor(policy contracts.PolicySpec, record []contracts.CaseResult) float64 {
	if len(record) > 0 {
		return meanScore(record)
	}
	return 1 - *cmp.Or(policy.MaxFailureRate, new(float64))
}

func underFloor(holdout []contracts.CaseResult, floor float64) string {
	const rounding = 1e-9
	if mean := meanScore(holdout); mean < floor-rounding {
		return fmt.Sprintf(
			"a revocation left no release to compare with, and the mean score is %.3f, under the floor of %.3f", mean,
			floor,
		)
	}
	return ""
}

func meanScore(results []contracts.CaseResult) float64 {
	total := 0.0
	for _, result := range results {
		total += score(result.Candidate)
	}
	return total / float64(max(1, len(results)))
}
