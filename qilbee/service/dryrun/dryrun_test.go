package dryrun_test

import (
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
)

func TestADryRunRunsEachVisibleCaseOnceAndDecidesNothing(t *testing.T) {
	r := rig.Start(t)
	author, request := r.KeyWith(contracts.CanDevelop), rig.Proposal(rig.Square, rig.Two+rig.HiddenThree)
	for range 2 {
		run := rig.Must(author.DryRun(t.Context(), "one", request, nil))
		if run.Outcome != contracts.DryRunPassed || r.Dispatches.Load() != 1 {
			t.Fatalf("after %d calls: %+v", r.Dispatches.Load(), run)
		}
	}
	if decided := rig.Must(client.Collect(r.Client.Evaluations(t.Context(), "f"))); len(decided) != 0 {
		t.Errorf("it left %+v", decided)
	}
	r.Decide(request, contracts.VerdictRejected)

	r.ExpectRefusal(contracts.Forbidden)(r.KeyWith(contracts.CanEvaluate).DryRun(t.Context(), "two", request, nil))
	r.ExpectRefusal(contracts.InvalidRequest)(
		author.DryRun(t.Context(), "two", contracts.EvaluationRequest{Tool: "f"}, nil),
	)
}

func TestErasingACaseReachesTheCallsOfADryRun(t *testing.T) {
	r := rig.Start(t)
	accepted := r.Decide(rig.Proposal(rig.Double, rig.Two), contracts.VerdictAccepted)
	rig.Must(r.Client.Publish(t.Context(), "f", contracts.PublishRequest{Decision: accepted.ID}))
	rig.Must(r.Client.Call(t.Context(), "live", contracts.CallRequest{Tool: "f", Input: []byte(`{"n": 2}`)}))
	run := rig.Must(r.Client.DryRun(t.Context(), "one", rig.Proposal(rig.Square, ""), nil))

	tenant := accepted.Tenant
	rig.Must(r.Client.Erase(t.Context(), tenant, "e", contracts.ErasureRequest{Scope: "default", Invocation: "live"}))
	rig.Must(r.Client.Erasure(t.Context(), tenant, "e", time.Minute))
	if receipt := rig.Must(
		r.Client.Status(t.Context(), run.Results[0].Candidate.Invocation, 0),
	); !receipt.PayloadErased {
		t.Errorf("the dry run's call is still %+v", receipt)
	}
}

func TestADryRunShowsHeldCasesOnlyToAKeyThatCanReadThem(t *testing.T) {
	r := rig.Start(t)
	accepted := r.Decide(rig.Proposal(rig.Double, rig.Two+rig.Three), contracts.VerdictAccepted)
	rig.Must(r.Client.Publish(t.Context(), "f", contracts.PublishRequest{Decision: accepted.ID}))
	request := rig.Proposal(rig.Square, rig.Two)

	run := rig.Must(r.KeyWith(contracts.CanDevelop).DryRun(t.Context(), "one", request, nil))
	if run.Outcome != contracts.DryRunPassed || run.Cases != 1 || len(run.Notes) != 1 {
		t.Errorf("with develop alone: %+v", run)
	}
	run = rig.Must(r.KeyWith(contracts.CanDevelop, contracts.CanRead).DryRun(t.Context(), "two", request, nil))
	if run.Outcome != contracts.DryRunFailed || run.Cases != 2 {
		t.Errorf("with read: %+v", run)
	}
}

func TestAnErasureWaitsForADryRunThatHasItsCase(t *testing.T) {
	r, marker := rig.Start(t), sandboxtest.NewMarker()
	accepted := r.Decide(rig.Proposal(rig.Double, rig.Two+rig.Three), contracts.VerdictAccepted)
	rig.Must(r.Client.Publish(t.Context(), "f", contracts.PublishRequest{Decision: accepted.ID}))
	rig.Must(r.Client.Call(t.Context(), "live", contracts.CallRequest{Tool: "f", Input: []byte(`{"n": 2}`)}))
	ended := make(chan error, 1)
	go func() {
		_, err := r.Client.DryRun(t.Context(), "one", rig.Waiting(marker), nil)
		ended <- err
	}()
	sandboxtest.Eventually(t, "the dry run is under way", marker.Raised)

	tenant := accepted.Tenant
	rig.Must(r.Client.Erase(t.Context(), tenant, "e", contracts.ErasureRequest{Scope: "default", Invocation: "live"}))
	sandboxtest.Eventually(t, "the erasure waits", func() bool {
		return rig.Must(r.Client.Erasure(t.Context(), tenant, "e", 0)).WaitingFor == "a dry run"
	})
	marker.Lower()
	rig.Must(0, <-ended)
	if erasure := rig.Must(r.Client.Erasure(t.Context(), tenant, "e", time.Minute)); !erasure.Complete() {
		t.Errorf("the erasure is %+v", erasure)
	}
}
