package canary_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/canary"
)

// traffic is a simulated tool. The rates are of failures among an arm's calls, and mistakes are refused by both.
type traffic struct {
	percent                   int
	release, canary, mistakes float64
}

// watch looks after every failure, up to most of them, and returns the canary's own by the time that it stopped.
// Successes weigh nothing, so it draws only the failures.
func (f traffic) watch(random *rand.Rand, most int) (failed int64, stopped bool) {
	share := float64(f.percent) / 100
	var calls contracts.CanaryCalls
	weights := []float64{share * f.canary, (1 - share) * f.release, share * f.mistakes, (1 - share) * f.mistakes}
	counts := []*int64{&calls.Canary.Failed, &calls.Release.Failed, &calls.Canary.Refused, &calls.Release.Refused}
	for range most {
		at, i := random.Float64()*(weights[0]+weights[1]+f.mistakes), 0
		for ; i < len(weights)-1 && at >= weights[i]; i++ {
			at -= weights[i]
		}
		*counts[i]++
		if canary.Evidence(f.percent, calls) >= canary.StopAt {
			return calls.Canary.Failed, true
		}
	}
	return calls.Canary.Failed, false
}

func TestAWorseCanaryIsStoppedWithinAFewFailures(t *testing.T) {
	const runs = 4000
	for f, within := range map[traffic]int64{
		{10, 0.01, 0.3, 0}: 5, {10, 0.01, 0.3, 0.2}: 5, {1, 0.01, 0.3, 0}: 5, {50, 0.01, 0.3, 0}: 10,
		{10, 0, 0.05, 0}: 2, {10, 0.01, 0.1, 0}: 10, {10, 0.1, 0.3, 0}: 30,
	} {
		random, inTime := rand.New(rand.NewPCG(1, 2)), 0
		for range runs {
			if failed, stopped := f.watch(random, 5000); stopped && failed <= within {
				inTime++
			}
		}
		t.Logf("%+v: %.1f%% are stopped within %d failures", f, 100*float64(inTime)/runs, within)
		if inTime < runs*95/100 {
			t.Errorf("%+v: only %d of %d are stopped within %d failures", f, inTime, runs, within)
		}
	}
}

func TestAnEqualCanaryIsRarelyStoppedHoweverLongItIsWatched(t *testing.T) {
	const runs, failures = 500, 2000
	for _, f := range []traffic{{10, 0.01, 0.01, 0}, {1, 0.2, 0.2, 0}, {50, 0.01, 0.01, 0.01}} {
		random, wrongly := rand.New(rand.NewPCG(3, 4)), 0
		for range runs {
			if _, stopped := f.watch(random, failures); stopped {
				wrongly++
			}
		}
		t.Logf("%+v: %.1f%% are stopped within %d failures", f, 100*float64(wrongly)/runs, failures)
		if wrongly > runs*5/100 {
			t.Errorf("%+v: %d of %d are stopped", f, wrongly, runs)
		}
	}
}

// This is what bounds false stops at every sample size, which no simulation can show.
func TestEvidenceAgainstAnEqualCanaryIsNotExpectedToGrow(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 2000 {
		percent := 1 + random.IntN(contracts.MaxCanaryPercent)
		var now contracts.CanaryCalls
		now.Canary.Failed, now.Release.Failed = random.Int64N(8), random.Int64N(200)
		inCanary, inRelease, share := now, now, float64(percent)/100
		inCanary.Canary.Failed++
		inRelease.Release.Failed++
		next := share*canary.Evidence(percent, inCanary) + (1-share)*canary.Evidence(percent, inRelease)
		if before := canary.Evidence(percent, now); next > before*(1+1e-9) {
			t.Fatalf("at %d%% and %+v, %g is expected to become %g", percent, now, before, next)
		}
	}
}

func TestEvidenceStaysFinite(t *testing.T) {
	for _, failed := range [][2]int64{{1 << 40, 0}, {0, 1 << 40}, {1 << 40, 1 << 40}} {
		var calls contracts.CanaryCalls
		calls.Canary.Failed, calls.Release.Failed = failed[0], failed[1]
		if got := canary.Evidence(10, calls); !(got >= 0 && got <= 1e12) || (got >= canary.StopAt) != (failed[0] > 0) {
			t.Errorf("%v gives %g", failed, got)
		}
	}
}

func TestACanaryThatRefusesWhatTheReleaseTakesIsStopped(t *testing.T) {
	if got := canary.Evidence(10, contracts.CanaryCalls{Canary: contracts.ArmCounts{Refused: 4}}); got < canary.StopAt {
		t.Errorf("the evidence is %g", got)
	}
}

func TestOnlyARevisionsOwnOutcomesWeigh(t *testing.T) {
	started := time.Unix(100, 0)
	status := contracts.CanaryStatus{Canary: contracts.Canary{ID: "c", StartedAt: started}, Release: 2}
	for _, arm := range []string{"c", "", "an earlier canary"} {
		for _, call := range []contracts.CallSummary{
			{State: contracts.StateSucceeded},
			{State: contracts.StateAbandoned},
			{State: contracts.StateCancelled},
			{State: contracts.StateNotStarted, Code: contracts.FailExecutorBusy},
			{State: contracts.StateFailed, Code: contracts.FailStarved},
			{State: contracts.StateFailed, Code: contracts.FailChildUnfinished},
			{State: contracts.StateFailed, Code: contracts.FailInvalidInput},
			{State: contracts.StateFailed, Code: contracts.FailTimeout},
			{State: contracts.StateFailed, Code: contracts.FailException},
		} {
			call.Canary, call.Release, call.SettledAt = arm, new(2), started
			canary.Count(&status, call)
		}
	}
	canary.Count(&status, contracts.CallSummary{Release: new(1), SettledAt: started})
	canary.Count(&status, contracts.CallSummary{Release: new(2), SettledAt: started.Add(-time.Second)})
	want := contracts.ArmCounts{Succeeded: 1, Failed: 2, Refused: 1, Other: 5}
	if status.Calls != (contracts.CanaryCalls{Canary: want, Release: want}) {
		t.Errorf("the counts are %+v", status.Calls)
	}
	weighed := contracts.ArmCounts{Failed: 2, Refused: 1}
	if canary.Evidence(
		10,
		status.Calls,
	) != canary.Evidence(
		10,
		contracts.CanaryCalls{Canary: weighed, Release: weighed},
	) {
		t.Error("successes or unknown outcomes moved the evidence")
	}
}
