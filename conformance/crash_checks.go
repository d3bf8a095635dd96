package conformance

import (
	"net/http"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

func gatewayCrashAfterDispatch(t *trial) {
	t.install(false)
	t.start("ends-meanwhile", scripted.Hold)
	t.start("still-running", scripted.Hold)
	t.executor.Set(scripted.Faults{Waylay: true, Mute: true})
	t.start("never-arrived", "")
	// The gateway never learns that this one arrived.
	t.executor.Set(scripted.Faults{Mute: true})
	t.start("unanswered", "")
	t.crash(func() {
		t.confirmDown()
		t.executor.Set(scripted.Faults{})
		t.executor.Finish("ends-meanwhile")
	})

	for _, gateway := range t.gateways() {
		gateway.call("still-running", scripted.Hold).is(open...)
	}
	t.executor.Finish("still-running")
	for _, id := range []string{"ends-meanwhile", "still-running", "unanswered"} {
		t.outputs(t.settles(id, contracts.StateSucceeded), string(t.encode(id)))
		t.dispatched(id, 1)
	}
	t.settles("never-arrived", contracts.StateNotStarted)
	t.dispatched("never-arrived", 1)
	t.executor.Deliver("never-arrived")
	t.require(t.executor.Ran("never-arrived") == 0, "a call is not_started, and ran")
}

func replayAfterRestart(t *trial) {
	t.install(false)
	receipts := map[scripted.Action]contracts.Receipt{}
	for _, do := range []scripted.Action{"", scripted.Fail, scripted.Lose} {
		receipts[do] = t.owner().call("call-"+string(do), do).is(
			contracts.StateSucceeded, contracts.StateFailed, contracts.StateAbandoned,
		)
	}
	t.crash(t.confirmDown)

	for _, gateway := range t.gateways() {
		for do, receipt := range receipts {
			gateway.put(receipt.ID, t.request("changed", "")).refused(
				http.StatusConflict, contracts.IdempotencyConflict,
			)
			t.same(receipt, gateway.call(receipt.ID, do).receipt())
			t.dispatched(receipt.ID, 1)
		}
	}
}

func databaseCrash(t *trial) {
	t.install(false)
	second := t.ship(scripted.Source{Revision: "second"})
	t.start("held", scripted.Hold)
	receipt := t.owner().call("done", "").is(contracts.StateSucceeded)
	t.crash(func() {
		t.confirmDown()
		t.executor.Finish("held")
	})

	t.same(receipt, t.owner().call("done", "").receipt())
	t.settles("held", contracts.StateSucceeded)
	t.require(
		t.owner().call("new", "").is(contracts.StateSucceeded).ArtifactDigest == second.Artifact,
		"an acknowledged release was lost",
	)
	t.dispatched("done", 1)
	t.dispatched("held", 1)
}
