package comparison_test

import (
	"sync"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
)

func TestAnIncompleteReportVerifiesAfterItsCallHasEnded(t *testing.T) {
	r, marker := rig.Start(t), sandboxtest.NewMarker()
	candidate := rig.Must(r.Client.Push(t.Context(), "f", *rig.Waiting(marker).Push))
	rig.Must(r.Client.SetPolicy(
		t.Context(), "f", contracts.PolicySpec{Rule: contracts.RulePaired, Evaluator: candidate.PushedBy},
	))
	e := rig.Must(r.Begin(contracts.EvaluationRequest{Tool: "f", Comparison: &contracts.Comparison{
		Candidate: candidate.Digest, Permissions: candidate.Profile, ExecutorImage: candidate.Runtime.Digest,
		Tasks: []string{"task"}, Environment: "test", Harness: "test",
	}}))
	var call sync.WaitGroup
	call.Go(func() {
		rig.Must(
			r.Client.CallOutside(
				t.Context(), e.ID, "slow",
				contracts.OutsideCallRequest{Artifact: candidate.Digest, Input: []byte(`{"n": 3}`)},
			),
		)
	})
	sandboxtest.Eventually(t, "the call runs", marker.Raised)
	e = rig.Must(
		r.Client.Report(t.Context(), e.ID, contracts.Outcomes{Comparison: e.Comparison, Tasks: []contracts.TaskOutcome{
			{Task: "task", Candidate: contracts.SideOutcome{Score: new(1.0), Receipts: []string{"slow"}}},
		}}),
	)
	e = rig.Must(r.Client.Decide(t.Context(), e, nil))
	marker.Lower()
	call.Wait()

	export := rig.Must(r.Client.Export(t.Context(), e.ID))
	if err := decision.Verify(export); err != nil || e.Decision.Verdict != contracts.VerdictIncomplete ||
		export.Receipts["slow"].State != contracts.StateSucceeded {
		t.Errorf(
			"the verdict is %s, the call is %s, and Verify = %v", e.Decision.Verdict, export.Receipts["slow"].State,
			err,
		)
	}
}
