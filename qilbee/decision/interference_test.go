package decision_test

import (
	"slices"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestDelayNeitherBreaksNorMeetsACeiling(t *testing.T) {
	policy := paired
	policy.MaxP95WallMS = 300
	for delayMS, want := range map[int64]contracts.Verdict{600: contracts.VerdictRejected, 800: contracts.VerdictIncomplete} {
		win := contracts.CaseResult{Candidate: graded(true), Baseline: new(graded(false))}
		win.Candidate.Usage.WallMS, win.Candidate.Usage.DelayMS = new(int64(1000)), delayMS
		if got := judged(t, policy, 1, slices.Repeat([]contracts.CaseResult{win}, 45)); got.Decision.Verdict != want {
			t.Errorf("with %d of 1000 ms delayed, it is %s: %s", delayMS, got.Decision.Verdict, got.Hidden.Reason)
		}
	}
}
