package evaluation_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// rightOn is a source that passes the case two, and so many of the holdout's 12.
func rightOn(count int) string {
	return fmt.Sprintf("def run(n: int): return 2 * n if n < %d else 0\n", 10+count)
}

func setPaired(r *rig.Rig, spec contracts.PolicySpec) {
	var lines string
	for n := 10; n < 22; n++ {
		lines += fmt.Sprintf(`{"input": {"n": %d}, "expected": %d}`, n, 2*n)
	}
	spec.Rule, spec.Alpha = contracts.RulePaired, 0.5
	spec.Holdout = rig.Must(r.Client.CreateHoldout(r.Context(), rig.Proposal("", lines).Cases)).Digest
	rig.Must(r.Client.SetPolicy(r.Context(), "f", spec))
}

// decideVerified also checks that the decision verifies, and that it never ran the revoked artifact.
func decideVerified(r *rig.Rig, source string, want contracts.Verdict, revoked contracts.Release) contracts.Evaluation {
	r.Helper()
	e := r.Decide(rig.Proposal(source, ""), want)
	export := rig.Must(r.Client.Export(r.Context(), e.ID))
	if err := decision.Verify(export); err != nil {
		r.Error(err)
	}
	for _, receipt := range export.Receipts {
		if receipt.ArtifactDigest == revoked.Artifact {
			r.Fatalf("R4: %s ran the revoked artifact", receipt.ID)
		}
	}
	return e
}

func TestAfterARevocationACandidateMustBeatTheNewestUsableRelease(t *testing.T) {
	r := rig.Start(t)
	leaf := qilbeetest.Ship(t, r.Client, "leaf", rig.Double, rig.Two)
	first := qilbeetest.Ship(t, r.Client, "f", rightOn(7), rig.Two)
	qilbeetest.Ship(t, r.Client, "f", rig.Calling("leaf"), rig.Two)
	setPaired(r, contracts.PolicySpec{})
	r.Revoke(leaf)

	if e := decideVerified(r, rightOn(6), contracts.VerdictRejected, leaf); e.Baseline != first.Artifact ||
		e.ComparedRelease() != 1 {
		t.Errorf("with a child revoked, the binding is %+v", e.Binding)
	}
	third := rig.Must(r.Publish(decideVerified(r, rightOn(12), contracts.VerdictAccepted, leaf)))
	r.Revoke(third)
	if e := decideVerified(r, rightOn(5), contracts.VerdictRejected, third); e.Baseline != first.Artifact ||
		e.Attempt != 3 {
		t.Errorf("with the release revoked, the evaluation is %+v", e)
	}
}

func TestWithNoUsableReleaseACandidateMustMatchTheRevokedOnesRecord(t *testing.T) {
	r := rig.Start(t)
	setPaired(r, contracts.PolicySpec{})
	only := qilbeetest.Ship(t, r.Client, "f", rightOn(10), rig.Two)
	r.Revoke(only)
	decideVerified(r, rightOn(9), contracts.VerdictRejected, only)
	rig.Must(r.Publish(decideVerified(r, rightOn(10)+"# safe", contracts.VerdictAccepted, only)))
}

func TestWithNoRecordEitherThePolicysFailureRateIsTheFloor(t *testing.T) {
	r := rig.Start(t)
	only := qilbeetest.Ship(t, r.Client, "f", rightOn(12), rig.Two)
	setPaired(r, contracts.PolicySpec{})
	r.Revoke(only)
	decideVerified(r, rightOn(11), contracts.VerdictRejected, only)
	setPaired(r, contracts.PolicySpec{MaxFailureRate: new(0.1)})
	decideVerified(r, rightOn(11), contracts.VerdictAccepted, only)
}

func TestABaselineRunsOnlyWhereItsRecordSaysTooLittle(t *testing.T) {
	const four, hiddenFive = `{"input": {"n": 4}, "expected": 8}`, `{"input": {"n": 5}, "expected": 10, "hidden": true}`
	r := rig.Start(t)
	released := qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two+rig.Three+hiddenFive)
	// expect is given, for each case, whether the baseline's run is the one on record.
	expect := func(request contracts.EvaluationRequest, verdict contracts.Verdict, want ...bool) {
		t.Helper()
		before := r.Dispatches.Load()
		export := rig.Must(r.Client.Export(t.Context(), r.Decide(request, verdict).ID))
		if err := decision.Verify(export); err != nil {
			t.Error(err)
		}
		var got []bool
		var runs int64
		for _, result := range slices.Concat(export.Results, export.HiddenResults.Cases) {
			receipt := export.Receipts[result.Baseline.Invocation]
			if result.Baseline.Grade != contracts.GradePassed || receipt.ArtifactDigest != released.Artifact {
				t.Errorf("the baseline's run is %+v", result.Baseline)
			}
			got, runs = append(got, receipt.Evaluation == released.Decision), runs+1
			if receipt.Evaluation != released.Decision {
				runs++
			}
		}
		if dispatches := r.Dispatches.Load() - before; !slices.Equal(got, want) || dispatches != runs {
			t.Errorf("on record: %v, want %v; %d dispatches, want %d", got, want, dispatches, runs)
		}
	}
	expect(rig.Proposal("def run(n: int): return n + n\n", four), contracts.VerdictAccepted, true, true, false, true)
	expect(rig.Proposal(rig.Square, ""), contracts.VerdictRejected, true, false)

	// The same input under another check is another case, and a case may have moved.
	replacing := rig.Proposal("def run(n: int): return n * 2\n", rig.Three+`{"input": {"n": 2}, "succeeds": true}`)
	replacing.ReplaceCases = true
	expect(replacing, contracts.VerdictAccepted, true, false, true)

	r.Damage("trials", released.Decision, "[]")
	expect(rig.Proposal("def run(n: int): return n << 1\n", ""), contracts.VerdictAccepted, false, false, false)
}

func TestABaselineRunsAgainOnAHoldout(t *testing.T) {
	r := rig.Start(t)
	setPaired(r, contracts.PolicySpec{})
	qilbeetest.Ship(t, r.Client, "f", rightOn(12), rig.Two)
	before := r.Dispatches.Load()
	r.Decide(rig.Proposal(rightOn(11), ""), contracts.VerdictRejected)
	if got := r.Dispatches.Load() - before; got != 1+2*12 {
		t.Errorf("%d dispatches, want one for the visible case and two for each of the holdout's", got)
	}
}
