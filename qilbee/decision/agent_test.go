package decision_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/decision"
)

var paired = contracts.PolicySpec{Rule: contracts.RulePaired, Holdout: "holdout"}.WithDefaults()

func graded(right bool) contracts.CaseRun {
	if right {
		return good
	}
	return contracts.CaseRun{Grade: contracts.GradeFailed, Usage: good.Usage}
}

func judged(
	t *testing.T, policy contracts.PolicySpec, attempt int, holdout []contracts.CaseResult,
	visible ...contracts.CaseResult,
) contracts.Evaluation {
	t.Helper()
	spec, _ := digest.Of(policy)
	e := contracts.Evaluation{
		Binding: contracts.Binding{Baseline: "old", Policy: contracts.Policy{Rule: policy.Rule, Spec: spec}},
		Cases:   len(visible), Attempt: attempt, Hidden: &contracts.Hidden{Holdout: len(holdout)},
	}
	e, err := decision.Conclude(e, policy, visible, contracts.HiddenResults{Holdout: holdout}, now)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// TestAnAgentCannotGameTheGate gives an agent a hundred tries at a holdout of
// coin flips, on which no candidate is truly better than another. After each it
// keeps a change that anything it is shown speaks for. The same agent as an
// auditor is the control, which shows that it would use a leak.
func TestAnAgentCannotGameTheGate(t *testing.T) {
	t.Parallel()
	const cases, tries = 60, 100
	released := func(runs int, view func(contracts.Evaluation) contracts.Evaluation) (wins int) {
		for run := range runs {
			random := rand.New(rand.NewPCG(1, uint64(run)))
			flips := func() []bool {
				answers := make([]bool, cases)
				for i := range answers {
					answers[i] = random.IntN(2) == 0
				}
				return answers
			}
			truth, baseline := flips(), flips()
			best, bestGain, informed := baseline, 0.0, false
			var firstSight string
			for try := range tries {
				// With nothing to climb on, fresh guesses are the best that it can do.
				candidate := flips()
				if informed {
					candidate = slices.Clone(best)
					candidate[try%cases] = !candidate[try%cases]
				}
				results := make([]contracts.CaseResult, cases)
				for i := range results {
					results[i] = contracts.CaseResult{
						Candidate: graded(candidate[i] == truth[i]),
						Baseline:  new(graded(baseline[i] == truth[i])),
					}
				}
				seen := view(judged(t, paired, try+1, results))
				if seen.Decision.Verdict == contracts.VerdictAccepted {
					wins++
					break
				}
				if informed = seen.Hidden != nil; informed {
					if gain := seen.Hidden.Statistics.MeanGain; gain > bestGain {
						best, bestGain = candidate, gain
					}
					continue
				}
				// No cleverer agent could do better: but for its timing, every rejection looks the same.
				seen.Attempt = 0
				sight, _ := strictjson.Marshal(seen)
				if firstSight = cmp.Or(firstSight, string(sight)); string(sight) != firstSight {
					t.Fatalf("two rejections can be told apart:\n%s\n%s", firstSight, sight)
				}
			}
		}
		return wins
	}
	const runs, controls = 200, 10
	blind := released(runs, decision.Conceal)
	sighted := released(controls, func(e contracts.Evaluation) contracts.Evaluation { return e })
	if t.Logf(
		"released in %d of %d runs; as an auditor, in %d of %d", blind, runs, sighted, controls,
	); 20*blind > runs ||
		sighted < controls-1 {
		t.Fail()
	}
}

func TestWhatCountsInAPairedComparison(t *testing.T) {
	win, starved := contracts.CaseResult{Candidate: good, Baseline: new(graded(false))}, graded(false)
	starved.Starved = true
	for name, test := range map[string]struct {
		extra contracts.CaseResult
		want  contracts.Verdict
	}{
		"a win":               {win, contracts.VerdictAccepted},
		"a visible win":       {contracts.CaseResult{Candidate: good, Baseline: win.Baseline, Seen: true}, contracts.VerdictRejected},
		"a starved baseline":  {contracts.CaseResult{Candidate: good, Baseline: &starved}, contracts.VerdictRejected},
		"an unknown baseline": {contracts.CaseResult{Candidate: good, Baseline: &contracts.CaseRun{Grade: contracts.GradeUnknown}}, contracts.VerdictIncomplete},
		"a missing baseline":  {contracts.CaseResult{Candidate: good}, contracts.VerdictIncomplete},
		"unknown usage":       {contracts.CaseResult{Candidate: contracts.CaseRun{Grade: contracts.GradePassed}, Baseline: win.Baseline}, contracts.VerdictUnknownConsumption},
	} {
		// Six wins are one too few.
		if got := judged(
			t, paired, 1, append(slices.Repeat([]contracts.CaseResult{win}, 6), test.extra),
		); got.Decision.Verdict != test.want {
			t.Errorf("with %s: %s, want %s", name, got.Hidden.Reason, test.want)
		}
	}
	dodged := contracts.CaseResult{Candidate: graded(false), Baseline: &good, Seen: true}
	if got := judged(
		t, paired, 1, append(slices.Repeat([]contracts.CaseResult{win}, 7), dodged),
	); got.Decision.Verdict != contracts.VerdictRejected {
		t.Error("making a lost case visible took it out of the count")
	}
}

func TestScheduleIsSeededAndBalanced(t *testing.T) {
	turns := decision.Schedule(100, "seed")
	seen, candidateFirst := map[int]bool{}, 0
	for _, turn := range turns {
		if seen[turn.Index] = true; turn.Sides == [2]decision.Side{decision.Candidate, decision.Baseline} {
			candidateFirst++
		}
	}
	if len(seen) != 100 || candidateFirst != 50 || !slices.Equal(turns, decision.Schedule(100, "seed")) ||
		slices.Equal(turns, decision.Schedule(100, "other")) {
		t.Errorf("the schedule is %v", turns)
	}
}

func TestHoldoutCountsEachInputOnce(t *testing.T) {
	holdout, err := decision.Holdout(
		parse(
			t,
			`{"input": {"a": 3, "b": 1}, "expected": 1} {"input": {"b": 1, "a": 3.0}, "expected": 1.0} {"input": {"a": 4}, "expected": 1}`,
		),
	)
	if seen := decision.Seen(holdout, parse(t, `{"input": {"a": 4e0}, "succeeds": true}`)); err != nil ||
		!slices.Equal(seen, []bool{false, true}) {
		t.Errorf("seen = %v, %v", seen, err)
	}
	if _, err := decision.Holdout(
		parse(t, `{"input": {}, "expected": 1} {"input": {}, "succeeds": true}`),
	); err == nil {
		t.Error("one input was taken with two checks")
	}
}

func TestVisibleCasesCannotDiluteOrHideAShortfall(t *testing.T) {
	win := contracts.CaseResult{Candidate: good, Baseline: new(graded(false))}
	for name, test := range map[string]struct {
		seen   contracts.CaseResult
		change func(*contracts.PolicySpec)
	}{
		"failures": {contracts.CaseResult{Candidate: graded(false), Baseline: win.Baseline, Seen: true}, func(p *contracts.PolicySpec) { p.MaxFailureRate = new(0.1) }},
		"ties":     {contracts.CaseResult{Candidate: good, Baseline: &good, Seen: true}, func(p *contracts.PolicySpec) { p.MinEffect = 0.3 }},
	} {
		policy := paired
		test.change(&policy)
		holdout := append(
			slices.Repeat([]contracts.CaseResult{win}, 15),
			slices.Repeat([]contracts.CaseResult{test.seen}, 85)...)
		if got := judged(t, policy, 1, holdout); got.Decision.Verdict != contracts.VerdictRejected {
			t.Errorf("with its %s made visible: %s", name, got.Hidden.Reason)
		}
	}

	slow := win
	slow.Candidate.Usage.CPUMS, slow.Candidate.Usage.WallMS = new(int64(5000)), new(int64(5000))
	for _, ceiling := range []contracts.PolicySpec{{MaxMeanCPUMS: 300}, {MaxP95WallMS: 300}} {
		policy := paired
		policy.MaxMeanCPUMS, policy.MaxP95WallMS = ceiling.MaxMeanCPUMS, ceiling.MaxP95WallMS
		got := judged(
			t, policy, 1, slices.Repeat([]contracts.CaseResult{slow}, 45),
			slices.Repeat([]contracts.CaseResult{win}, 2000)...,
		)
		if got.Decision.Verdict != contracts.VerdictRejected {
			t.Errorf("padded with cheap visible cases: %s", got.Hidden.Reason)
		}
	}
}
