package evaluation_test

import (
	"fmt"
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
