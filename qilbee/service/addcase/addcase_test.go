package addcase_test

import (
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// release ships f, and gives it the call "three".
func release(r *rig.Rig) {
	qilbeetest.Ship(r, r.Client, "f", rig.Double, rig.Two)
	rig.Must(r.Client.Call(r.Context(), "three", contracts.CallRequest{Tool: "f", Input: []byte(`{"n": 3}`)}))
}

func TestACaseThatTheReleaseFailsHoldsUpNoMoveAndOutlastsIt(t *testing.T) {
	r := rig.Start(t)
	release(r)
	rig.Must(r.Client.AddCase(t.Context(), "f", contracts.AddCaseRequest{From: "three", Expected: []byte("9")}))
	outcomes := r.Outcomes(r.StartMoveTo("patient", "Tokyo"))
	if tool := rig.Must(r.Client.Tool(t.Context(), "f")); tool.Release.MovedFrom != 1 || tool.Cases != 2 {
		t.Fatalf("the tool is %+v, after %+v", tool, outcomes)
	}
}

func TestADeliberateExceptionIsExpectedByDefault(t *testing.T) {
	r := rig.Start(t)
	qilbeetest.Ship(
		t,
		r.Client,
		"f",
		"def run(n: int):\n    if n < 0:\n        raise ValueError(n)\n    return 2 * n\n",
		rig.Two,
	)
	rig.Must(r.Client.Call(t.Context(), "negative", contracts.CallRequest{Tool: "f", Input: []byte(`{"n": -1}`)}))
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two)
	added := rig.Must(r.Client.AddCase(t.Context(), "f", contracts.AddCaseRequest{From: "negative"}))
	if added.Case.Raises != "ValueError" || !added.OtherRevision {
		t.Errorf("got %+v", added)
	}
}

func TestAnAdditionThatLosesToAnErasureStoresNothing(t *testing.T) {
	r, store := rig.StartInterposed(t, "tool")
	release(r)
	store.Step.Store(new(func() {
		request := contracts.ErasureRequest{Scope: "default", Invocation: "three"}
		rig.Must(r.Client.Erase(t.Context(), "operator", "e", request))
		for !rig.Must(r.Client.Erasure(t.Context(), "operator", "e", time.Minute)).Ended() {
			continue
		}
	}))
	r.ExpectRefusal(
		contracts.InvalidRequest,
	)(
		r.Client.AddCase(t.Context(), "f", contracts.AddCaseRequest{From: "three"}),
	)
	if held := rig.Must(r.Client.VisibleSuite(t.Context(), "f")); len(held.Cases) != 1 {
		t.Errorf("the tool holds %+v", held)
	}
}
