package publication_test

import (
	"slices"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestARecordThatLostItsFieldsHoldsUpNoMove(t *testing.T) {
	r := start(t)
	qilbeetest.Ship(t, r.Client, "f", double, two)
	r.shipChain()
	r.damage("tool", "leaf", `{"name": "leaf"}`)
	if outcomes := r.outcomes(r.startMoveTo("patient", "Tokyo")); !outcomes["f"].Moved || outcomes["middle"].Code != contracts.Internal {
		t.Errorf("the outcomes are %+v", outcomes)
	}
}

func TestAnotherToolsDamageStopsNoSignal(t *testing.T) {
	r := start(t)
	must(r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{Rule: contracts.RuleSuite, SafetySignals: true}))
	r.shipChain()
	for _, source := range []string{double, calling("middle"), square} {
		qilbeetest.Ship(t, r.Client, "f", source, two)
	}
	qilbeetest.Ship(t, r.Client, "top", calling("f"), two)
	r.damage("tool", "leaf", `[]`)
	signal := must(r.Client.Signal(t.Context(), "f", "s", contracts.SignalRequest{Reason: "unsafe"}))
	if signal.Fallback.Fallback.To != 1 || !slices.Equal(signal.Breaks, []string{"top"}) {
		t.Errorf("the signal gave %+v", signal)
	}
}

func TestADamagedSaltStopsNoToolThatHasItsHiddenCases(t *testing.T) {
	r := start(t)
	qilbeetest.Ship(t, r.Client, "f", double, two+hiddenThree)
	r.damage("suite_salt", "", `[]`)
	r.decide(proposal(square, ""), contracts.VerdictRejected)
}
