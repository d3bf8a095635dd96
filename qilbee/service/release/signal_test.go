package release_test

import (
	"slices"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestAnotherToolsDamageStopsNoSignal(t *testing.T) {
	r := rig.Start(t)
	rig.Must(r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{Rule: contracts.RuleSuite, SafetySignals: true}))
	r.ShipChain()
	for _, source := range []string{rig.Double, rig.Calling("middle"), rig.Square} {
		qilbeetest.Ship(t, r.Client, "f", source, rig.Two)
	}
	qilbeetest.Ship(t, r.Client, "top", rig.Calling("f"), rig.Two)
	r.Damage("tool", "leaf", `[]`)
	signal := rig.Must(r.Client.Signal(t.Context(), "f", "s", contracts.SignalRequest{Reason: "unsafe"}))
	if signal.Fallback.Fallback.To != 1 || !slices.Equal(signal.Breaks, []string{"top"}) {
		t.Errorf("the signal gave %+v", signal)
	}
}

func TestASignalThatLosesARaceSparesTheFallback(t *testing.T) {
	r, store := rig.StartInterposed(t, "signal_request")
	rig.Must(r.Client.SetPolicy(t.Context(), "", contracts.PolicySpec{Rule: contracts.RuleSuite, SafetySignals: true}))
	request := contracts.SignalRequest{Reason: "unsafe"}
	store.Step.Store(new(func() { rig.Must(r.Client.Signal(t.Context(), "f", "winner", request)) }))
	loser := rig.Must(r.Client.Signal(t.Context(), "f", "loser", request))
	if tool := rig.Must(r.Client.Tool(t.Context(), "f")); !loser.Repeated || len(tool.Revoked) != 1 ||
		tool.Release.Number != 3 {
		t.Errorf("the loser is %+v, and the tool %+v", loser, tool)
	}
}
