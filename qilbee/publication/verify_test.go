package publication_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestAnExportVerifiesUnlessAnythingInItIsChanged(t *testing.T) {
	r := start(t)
	qilbeetest.Ship(t, r.Client, "f", square, two)
	scorer := must(
		r.Client.Push(
			t.Context(), "near",
			contracts.PushRequest{Source: "def near(input, output, expected): return 1 / (1 + abs(output - expected))"},
		),
	)
	lines := `{"input": {"n": 0.5}, "expected": 1}` // which only the candidate takes
	for n := 2; n < 14; n++ {
		lines += fmt.Sprintf(`{"input": {"n": %d}, "expected": %d}`, n, 2*n)
	}
	holdout := must(r.Client.CreateHoldout(t.Context(), must(casefile.Parse([]byte(lines)))))
	must(r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{
		Rule:    contracts.RulePaired,
		Holdout: holdout.Digest,
		Scorer:  contracts.Scorer{Tool: "near", Artifact: scorer.Digest},
	}))
	accepted := r.decide(
		proposal("def run(n: float): return 2 * n", `{"input": {"n": 99}, "expected": 198, "hidden": true}`),
		contracts.VerdictAccepted,
	)
	if s := accepted.Hidden.Statistics; s.Wins != 12 || s.Excluded != 1 {
		t.Errorf("the statistics are %+v", s)
	}
	early := r.decide(proposal("def run(n): return 0", ""), contracts.VerdictRejected)
	if err := decision.Verify(must(r.Client.Export(t.Context(), early.ID))); err != nil {
		t.Errorf("a rejection on the visible cases: %v", err)
	}

	original := must(strictjson.Marshal(must(r.Client.Export(t.Context(), accepted.ID))))
	receipt := func(id func(*contracts.Export) string, change func(*contracts.Receipt)) func(*contracts.Export) {
		return func(x *contracts.Export) {
			changed := x.Receipts[id(x)]
			change(&changed)
			x.Receipts[id(x)] = changed
		}
	}
	score := func(x *contracts.Export) string { return x.HiddenTrials.Holdout[3].Baseline.Scoring }
	for what, tamper := range map[string]func(*contracts.Export){
		"nothing":          func(*contracts.Export) {},
		"the verdict":      func(x *contracts.Export) { x.Evaluation.Decision.Verdict = contracts.VerdictRejected },
		"the bound":        func(x *contracts.Export) { x.Evaluation.Hidden.Statistics.LowerBound += 0.01 },
		"the attempt":      func(x *contracts.Export) { x.Evaluation.Attempt++ },
		"the candidate":    func(x *contracts.Export) { x.Evaluation.Candidate = x.Evaluation.Baseline },
		"alpha":            func(x *contracts.Export) { x.Policy.Alpha = 0.5 },
		"a hidden answer":  func(x *contracts.Export) { x.Holdout.Cases[3].Expected = []byte(`0`) },
		"a hidden case":    func(x *contracts.Export) { x.HiddenSuite.Cases, x.HiddenTrials.Cases = nil, nil },
		"a recorded score": func(x *contracts.Export) { *x.HiddenTrials.Holdout[3].Baseline.Score = 0 },
		"the baseline":     func(x *contracts.Export) { x.Baseline = nil },
		"a score":          receipt(score, func(r *contracts.Receipt) { r.Output = []byte(`0`) }),
		"a state":          receipt(score, func(r *contracts.Receipt) { r.State = contracts.StateFailed }),
		"a receipt":        func(x *contracts.Export) { delete(x.Receipts, score(x)) },
		"a refusal": func(x *contracts.Export) {
			x.HiddenTrials.Holdout[3].Baseline = x.HiddenTrials.Holdout[0].Baseline
		},
		"the pairing": func(x *contracts.Export) { x.HiddenTrials.Holdout[3] = x.HiddenTrials.Holdout[4] },
	} {
		var export contracts.Export
		must(0, strictjson.Unmarshal(original, &export))
		tamper(&export)
		if err := decision.Verify(export); (err == nil) != (what == "nothing") {
			t.Errorf("with %s changed, Verify = %v", what, err)
		}
	}
}

func TestAnIncompleteReportVerifiesAfterItsCallHasEnded(t *testing.T) {
	r, marker := start(t), sandboxtest.NewMarker()
	candidate := must(r.Client.Push(t.Context(), "f", *waiting(marker).Push))
	must(
		r.Client.SetPolicy(
			t.Context(), "f", contracts.PolicySpec{Rule: contracts.RulePaired, Evaluator: candidate.PushedBy},
		),
	)
	e := must(r.begin(contracts.EvaluationRequest{Tool: "f", Comparison: &contracts.Comparison{
		Candidate: candidate.Digest, Permissions: candidate.Profile, ExecutorImage: candidate.Runtime.Digest,
		Tasks: []string{"task"}, Environment: "test", Harness: "test",
	}}))
	var call sync.WaitGroup
	call.Go(func() {
		must(
			r.Client.Trial(
				t.Context(), e.ID, "slow",
				contracts.TrialRequest{Artifact: candidate.Digest, Input: []byte(`{"n": 3}`)},
			),
		)
	})
	sandboxtest.Eventually(t, "the call runs", marker.Raised)
	e = must(
		r.Client.Report(t.Context(), e.ID, contracts.Outcomes{Comparison: e.Comparison, Tasks: []contracts.TaskOutcome{
			{Task: "task", Candidate: contracts.SideOutcome{Score: new(1.0), Receipts: []string{"slow"}}},
		}}),
	)
	e = must(r.Client.Decide(t.Context(), e, nil))
	marker.Lower()
	call.Wait()

	export := must(r.Client.Export(t.Context(), e.ID))
	if err := decision.Verify(export); err != nil || e.Decision.Verdict != contracts.VerdictIncomplete ||
		export.Receipts["slow"].State != contracts.StateSucceeded {
		t.Errorf(
			"the verdict is %s, the call is %s, and Verify = %v", e.Decision.Verdict, export.Receipts["slow"].State,
			err,
		)
	}
}

func TestACompositesExportNeedsEveryChildsProof(t *testing.T) {
	t.Parallel()
	c := qilbeetest.Start(t, qilbeetest.Options{}).Client
	const cases = `{"input": {}, "expected": 1}`
	qilbeetest.Ship(t, c, "child", "def run(): return 1", cases)
	parent := "# /// script\n# [tool.qilbee]\n# calls = ['child']\n# ///\nfrom qilbee import call\ndef run(): return call('child')"
	export := must(c.Export(t.Context(), qilbeetest.Ship(t, c, "parent", parent, cases).Decision))
	if err := decision.Verify(export); err != nil {
		t.Fatal(err)
	}
	root := export.Receipts[export.Trials[0].Candidate.Invocation]
	delete(export.Receipts, root.Children[0])
	root.Children = nil
	if export.Receipts[root.ID] = root; decision.Verify(export) == nil {
		t.Error("an export verifies without the receipt of a child")
	}
}
