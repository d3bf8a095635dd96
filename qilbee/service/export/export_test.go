package export_test

import (
	"fmt"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestAnExportVerifiesUnlessAnythingInItIsChanged(t *testing.T) {
	r := rig.Start(t)
	qilbeetest.Ship(t, r.Client, "f", rig.Square, rig.Two)
	scorer := rig.Must(r.Client.Push(
		t.Context(), "near",
		contracts.PushRequest{Source: "def near(input, output, expected): return 1 / (1 + abs(output - expected))"},
	))
	lines := `{"input": {"n": 0.5}, "expected": 1}` // which only the candidate takes
	for n := 2; n < 14; n++ {
		lines += fmt.Sprintf(`{"input": {"n": %d}, "expected": %d}`, n, 2*n)
	}
	holdout := rig.Must(r.Client.CreateHoldout(t.Context(), rig.Must(casefile.Parse([]byte(lines)))))
	rig.Must(r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{
		Rule:    contracts.RulePaired,
		Holdout: holdout.Digest,
		Scorer:  contracts.Scorer{Tool: "near", Artifact: scorer.Digest},
	}))
	accepted := r.Decide(
		rig.Proposal("def run(n: float): return 2 * n", `{"input": {"n": 99}, "expected": 198, "hidden": true}`),
		contracts.VerdictAccepted,
	)
	if s := accepted.Hidden.Statistics; s.Wins != 12 || s.Excluded != 1 {
		t.Errorf("the statistics are %+v", s)
	}
	early := r.Decide(rig.Proposal("def run(n): return 0", ""), contracts.VerdictRejected)
	if err := decision.Verify(rig.Must(r.Client.Export(t.Context(), early.ID))); err != nil {
		t.Errorf("a rejection on the visible cases: %v", err)
	}

	original := rig.Must(strictjson.Marshal(rig.Must(r.Client.Export(t.Context(), accepted.ID))))
	receipt := func(id func(*contracts.Export) string, change func(*contracts.Receipt)) func(*contracts.Export) {
		return func(x *contracts.Export) {
			changed := x.Receipts[id(x)]
			change(&changed)
			x.Receipts[id(x)] = changed
		}
	}
	score := func(x *contracts.Export) string { return x.HiddenResults.Holdout[3].Baseline.Scoring }
	for what, tamper := range map[string]func(*contracts.Export){
		"nothing":         func(*contracts.Export) {},
		"the verdict":     func(x *contracts.Export) { x.Evaluation.Decision.Verdict = contracts.VerdictRejected },
		"the bound":       func(x *contracts.Export) { x.Evaluation.Hidden.Statistics.LowerBound += 0.01 },
		"the attempt":     func(x *contracts.Export) { x.Evaluation.Attempt++ },
		"the candidate":   func(x *contracts.Export) { x.Evaluation.Candidate = x.Evaluation.Baseline },
		"alpha":           func(x *contracts.Export) { x.Policy.Alpha = 0.5 },
		"a hidden answer": func(x *contracts.Export) { x.Holdout.Cases[3].Expected = []byte(`0`) },
		"a hidden case": func(x *contracts.Export) {
			x.HiddenSuite.Cases = nil
			x.HiddenResults.Cases = nil
		},
		"a recorded score": func(x *contracts.Export) { *x.HiddenResults.Holdout[3].Baseline.Score = 0 },
		"the baseline":     func(x *contracts.Export) { x.Baseline = nil },
		"a score":          receipt(score, func(r *contracts.Receipt) { r.Output = []byte(`0`) }),
		"a state":          receipt(score, func(r *contracts.Receipt) { r.State = contracts.StateFailed }),
		"a receipt":        func(x *contracts.Export) { delete(x.Receipts, score(x)) },
		"a refusal": func(x *contracts.Export) {
			x.HiddenResults.Holdout[3].Baseline = x.HiddenResults.Holdout[0].Baseline
		},
		"the pairing": func(x *contracts.Export) { x.HiddenResults.Holdout[3] = x.HiddenResults.Holdout[4] },
	} {
		var export contracts.Export
		rig.Must(0, strictjson.Unmarshal(original, &export))
		tamper(&export)
		if err := decision.Verify(export); (err == nil) != (what == "nothing") {
			t.Errorf("with %s changed, Verify = %v", what, err)
		}
	}
}

func TestACompositesExportNeedsEveryChildsProof(t *testing.T) {
	t.Parallel()
	c := qilbeetest.Start(t, qilbeetest.Options{}).Client
	const cases = `{"input": {}, "expected": 1}`
	qilbeetest.Ship(t, c, "child", "def run(): return 1", cases)
	parent := "# /// script\n# [tool.qilbee]\n# calls = ['child']\n# ///\nfrom qilbee import call\ndef run(): return call('child')"
	export := rig.Must(c.Export(t.Context(), qilbeetest.Ship(t, c, "parent", parent, cases).Decision))
	if err := decision.Verify(export); err != nil {
		t.Fatal(err)
	}
	root := export.Receipts[export.Results[0].Candidate.Invocation]
	delete(export.Receipts, root.Children[0])
	root.Children = nil
	if export.Receipts[root.ID] = root; decision.Verify(export) == nil {
		t.Error("an export verifies without the receipt of a child")
	}
}
