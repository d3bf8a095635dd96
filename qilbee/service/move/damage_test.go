package move_test

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestARecordThatLostItsFieldsHoldsUpNoMove(t *testing.T) {
	r := rig.Start(t)
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two)
	r.ShipChain()
	r.Damage("tool", "leaf", `{"name": "leaf"}`)
	if outcomes := r.Outcomes(r.StartMoveTo("patient", "Tokyo")); !outcomes["f"].Moved ||
		outcomes["middle"].Code != contracts.Internal {
		t.Errorf("the outcomes are %+v", outcomes)
	}
}

func TestDamageHoldsUpNoMove(t *testing.T) {
	r := rig.Start(t)
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two)
	r.Damage("trials", qilbeetest.Ship(t, r.Client, "damaged", rig.Double, rig.Two).Decision, `[]`)
	if outcomes := r.Outcomes(r.StartMoveTo("patient", "Tokyo")); !outcomes["f"].Moved ||
		outcomes["damaged"].Code != contracts.Internal {
		t.Errorf("the outcomes are %+v", outcomes)
	}
}
