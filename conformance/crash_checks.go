package conformance

import (
	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

func gatewayCrashAfterDispatch(t *checker) {
	t.install()
	t.start("ends-meanwhile", scripted.Hold)
	t.start("still-running", scripted.Hold)
	t.executor.Set(scripted.Faults{DelayDispatch: true, DropReports: true})
	t.start("never-arrived", "")
	// The gateway never learns that this one arrived.
	t.executor.Set(scripted.Faults{DropReports: true})
	t.start("unanswered", "")
	t.crash(func() {
		t.confirmDown()
		t.executor.Set(scripted.Faults{})
		t.executor.Finish("ends-meanwhile")
	})

	for _, gateway := range t.gateways() {
		gateway.call("still-running", scripted.Hold).is(openStates...)
	}
	t.executor.Finish("still-running")
	for _, id := range []string{"ends-meanwhile", "still-running", "unanswered"} {
		t.outputs(t.settles(id, contracts.StateSucceeded), string(t.encode(id)))
		t.dispatchedOnce(id)
	}
	t.settles("never-arrived", contracts.StateNotStarted)
	t.dispatchedOnce("never-arrived")
	t.executor.Deliver("never-arrived")
	t.require(t.executor.Ran("never-arrived") == 0, "a call is not_started, and ran")
}

func replayAfterRestart(t *checker) {
	t.install()
	receipts := map[scripted.Action]contracts.Receipt{}
	for _, do := range []scripted.Action{"", scripted.Fail, scripted.Lose} {
		a := t.admin.call("call-"+string(do), do)
		receipts[do] = a.is(contracts.StateSucceeded, contracts.StateFailed, contracts.StateAbandoned)
	}
	t.crash(t.confirmDown)

	for _, gateway := range t.gateways() {
		for do, receipt := range receipts {
			gateway.put(receipt.ID, t.request("changed", "")).refused(contracts.IdempotencyConflict)
			t.unchanged(receipt, gateway.call(receipt.ID, do).receipt())
			t.dispatchedOnce(receipt.ID)
		}
	}
}

func databaseCrash(t *checker) {
	t.install()
	second := t.ship(scripted.Source{Revision: "second"})
	t.start("held", scripted.Hold)
	receipt := t.admin.succeeds("done")
	t.crash(func() {
		t.confirmDown()
		t.executor.Finish("held")
	})

	t.unchanged(receipt, t.admin.call("done", "").receipt())
	t.settles("held", contracts.StateSucceeded)
	t.require(t.admin.succeeds("new").ArtifactDigest == second.Artifact, "an acknowledged release was lost")
	t.dispatchedOnce("done", "held")
}
