package publication_test

import (
	"fmt"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// rightOn is a source that passes the case two, and so many of the holdout's 12.
func rightOn(count int) string {
	return fmt.Sprintf("def run(n: int): return 2 * n if n < %d else 0\n", 10+count)
}

func (r *rig) setPaired(spec contracts.PolicySpec) {
	var lines string
	for n := 10; n < 22; n++ {
		lines += fmt.Sprintf(`{"input": {"n": %d}, "expected": %d}`, n, 2*n)
	}
	spec.Rule, spec.Alpha = contracts.RulePaired, 0.5
	spec.Holdout = must(r.Client.CreateHoldout(r.Context(), proposal("", lines).Cases)).Digest
	must(r.Client.SetPolicy(r.Context(), "f", spec))
}

// decideVerified also checks that the decision verifies, and that it never ran the revoked artifact.
func (r *rig) decideVerified(source string, want contracts.Verdict, revoked contracts.Release) contracts.Evaluation {
	r.Helper()
	e := r.decide(proposal(source, ""), want)
	export := must(r.Client.Export(r.Context(), e.ID))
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
	r := start(t)
	leaf := qilbeetest.Ship(t, r.Client, "leaf", double, two)
	first := qilbeetest.Ship(t, r.Client, "f", rightOn(7), two)
	qilbeetest.Ship(t, r.Client, "f", calling("leaf"), two)
	r.setPaired(contracts.PolicySpec{})
	r.revoke(leaf)

	if e := r.decideVerified(rightOn(6), contracts.VerdictRejected, leaf); e.Baseline != first.Artifact ||
		e.ComparedRelease() != 1 {
		t.Errorf("with a child revoked, the binding is %+v", e.Binding)
	}
	third := must(r.publish(r.decideVerified(rightOn(12), contracts.VerdictAccepted, leaf)))
	r.revoke(third)
	if e := r.decideVerified(rightOn(5), contracts.VerdictRejected, third); e.Baseline != first.Artifact ||
		e.Attempt != 3 {
		t.Errorf("with the release revoked, the evaluation is %+v", e)
	}
}

func TestWithNoUsableReleaseACandidateMustMatchTheRevokedOnesRecord(t *testing.T) {
	r := start(t)
	r.setPaired(contracts.PolicySpec{})
	only := qilbeetest.Ship(t, r.Client, "f", rightOn(10), two)
	r.revoke(only)
	r.decideVerified(rightOn(9), contracts.VerdictRejected, only)
	must(r.publish(r.decideVerified(rightOn(10)+"# safe", contracts.VerdictAccepted, only)))
}

func TestWithNoRecordEitherThePolicysFailureRateIsTheFloor(t *testing.T) {
	r := start(t)
	only := qilbeetest.Ship(t, r.Client, "f", rightOn(12), two)
	r.setPaired(contracts.PolicySpec{})
	r.revoke(only)
	r.decideVerified(rightOn(11), contracts.VerdictRejected, only)
	r.setPaired(contracts.PolicySpec{MaxFailureRate: new(0.1)})
	r.decideVerified(rightOn(11), contracts.VerdictAccepted, only)
}
