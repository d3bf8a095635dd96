package publication_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

func TestARecordThatLostItsFieldsHoldsUpNoMove(t *testing.T) {
	r := start(t)
	qilbeetest.Ship(t, r.Client, "f", double, two)
	r.shipChain()
	r.damage("tool", "leaf", `{"name": "leaf"}`)
	if outcomes := r.outcomes(r.startMoveTo("patient", "Tokyo")); !outcomes["f"].Moved ||
		outcomes["middle"].Code != contracts.Internal {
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

func TestDamagedPlacesRefuseNoEvaluation(t *testing.T) {
	r := start(t)
	r.damage("evaluation", qilbeetest.Ship(t, r.Client, "damaged", double, two).Decision, `[]`)
	// Every place is damaged, or names that evaluation.
	held := must(r.Config.Store.Scan(t.Context(), storage.Query{Kind: "evaluation_place", Tenant: "operator", Limit: 1}))[0]
	var change storage.Change
	for number := range 32 {
		if key := (storage.Key{Kind: held.Kind, Tenant: held.Tenant, ID: strconv.Itoa(number)}); key != held.Key {
			change.Writes = append(change.Writes, storage.Record{Key: key, Value: []byte(`[]`)})
		}
	}
	must(0, r.Config.Store.Commit(t.Context(), change))
	qilbeetest.Ship(t, r.Client, "f", double, two)
}

func TestADamagedSaltStopsNoToolThatHasItsHiddenCases(t *testing.T) {
	r := start(t)
	qilbeetest.Ship(t, r.Client, "f", double, two+hiddenThree)
	r.damage("suite_salt", "", `[]`)
	r.decide(proposal(square, ""), contracts.VerdictRejected)
}
