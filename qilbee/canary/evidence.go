package canary

import (
	"math"

	"github.com/qilbee-tools/platform/contracts"
)

// StopAt is the Evidence that stops a canary. One that is no worse than its release
// ever reaches it with a probability of at most 1 in StopAt (Ville's inequality).
const StopAt = 20

const (
	// refusalWeight is the part of that risk which is spent on refused inputs.
	refusalWeight = 0.1
	// maxEvidence keeps the figure finite.
	maxEvidence = 1e12
)

// riskRatios are the alternatives: how many times as often as the release the canary may be failing.
var riskRatios = [...]float64{1.25, 1.5, 2, 3, 5, 10, 30, 100}

// Evidence is an e-process against the claim that a canary fails no more often than its release.
//
// Calls are assigned at random, so under that claim each failure is the canary's with a probability of at most
// its share, whatever the release's rate is and however that drifts. Only that is tested. So successes and unknown
// outcomes weigh nothing, and a call that falls back to the release can only make a false stop less likely.
//
// Refused inputs are tested apart. Callers' mistakes fall on both arms, and would hide a canary's failures among
// them; yet a canary that refuses what the release takes must be stopped too.
func Evidence(percent int, calls contracts.CanaryCalls) float64 {
	share := float64(percent) / 100
	failures := likelihoodRatio(share, calls.Canary.Failed, calls.Release.Failed)
	refusals := likelihoodRatio(share, calls.Canary.Refused, calls.Release.Refused)
	return min((1-refusalWeight)*failures+refusalWeight*refusals, maxEvidence)
}

// likelihoodRatio is how much better the riskRatios, on average, explain a split of events than equal rates do.
func likelihoodRatio(share float64, inCanary, inRelease int64) (mean float64) {
	for _, ratio := range riskRatios {
		perEvent := math.Log(share*ratio + 1 - share)
		mean += math.Exp(
			float64(inCanary)*math.Log(ratio)-float64(inCanary+inRelease)*perEvent,
		) / float64(
			len(riskRatios),
		)
	}
	return mean
}
