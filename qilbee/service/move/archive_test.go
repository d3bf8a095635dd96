package move_test

import (
	"testing"

	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestAnArchivedToolIsMovedWhenItComesBack(t *testing.T) {
	r := rig.Start(t)
	qilbeetest.Ship(t, r.Client, "f", knowsZone+"def run(n: int): return 2 * n + (moved and n == 3)", rig.Two)
	rig.Must(r.Client.Archive(t.Context(), "f"))
	if outcomes := r.Outcomes(r.StartMoveTo("patient", "Tokyo")); len(outcomes) > 0 {
		t.Errorf("the move gave %+v", outcomes)
	}
	back := rig.Must(r.Client.Unarchive(t.Context(), "f"))
	if back.Outdated || back.Release.MovedFrom != 1 || output(r, "f", `{"n": 3}`) != "7" {
		t.Errorf("it came back as %+v", back)
	}
}
