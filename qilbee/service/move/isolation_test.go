package move_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestATenantThatMustUseGVisorNeverRunsWithoutIt(t *testing.T) {
	t.Parallel()
	r := &rig.Rig{T: t, Server: qilbeetest.Start(t, qilbeetest.Options{GVisor: true})}
	runtime := rig.Must(client.Collect(r.Client.Executors(t.Context())))[0].Runtime
	spec := contracts.ProfileSpec{Runtime: runtime, Limits: contracts.Limits{WallMS: 300_000}}
	rig.Must(r.Client.CreateProfile(t.Context(), "patient", contracts.ProfileRequest{Spec: spec, Default: true}))
	acme := r.Connect(t, rig.Must(r.Client.CreateTenant(t.Context(), "acme")).Token, "")

	const kernel, anything = "def run(): return open('/proc/version').read()\n", `{"input": {}, "succeeds": true}`
	host := strings.TrimSpace(string(rig.Must(os.ReadFile("/proc/version"))))
	call := func(c *client.Client, tool string) (contracts.Receipt, error) {
		return c.Call(t.Context(), client.NewID(), contracts.CallRequest{Tool: tool, Input: []byte(`{}`)})
	}
	expectUnder := func(c *client.Client, tool, isolation string) {
		t.Helper()
		receipt := rig.Must(call(c, tool))
		onHost := strings.Contains(string(receipt.Output), host)
		if receipt.State != contracts.StateSucceeded || receipt.Evidence.Isolation != isolation ||
			onHost != (isolation == "") {
			t.Fatalf(
				"%s gave %s with evidence %+v, want it under %q",
				tool,
				receipt.Output,
				receipt.Evidence,
				isolation,
			)
		}
	}
	qilbeetest.Ship(t, acme, "old", kernel, anything)
	qilbeetest.Ship(t, r.Client, "operators", kernel, anything)
	expectUnder(acme, "old", "")

	r.ExpectRefusal(contracts.InvalidRequest)(r.Client.RequireIsolation(t.Context(), "acme", "gvsior"))
	rig.Must(r.Client.RequireIsolation(t.Context(), "acme", "gvisor"))
	r.ExpectRefusal(contracts.Forbidden)(acme.RequireIsolation(t.Context(), "acme", ""))
	if _, err := call(acme, "old"); !errors.Is(err, contracts.NoExecutor) || !strings.Contains(err.Error(), "gvisor") {
		t.Errorf("before the move, a call gave %v", err)
	}
	qilbeetest.Ship(t, acme, "new", kernel, anything)
	expectUnder(acme, "new", "gvisor")

	moved := r.Outcomes(rig.Must(r.Client.Move(t.Context(), "isolate", contracts.MoveRequest{})))
	if len(moved) != 1 || !moved["old"].Moved {
		t.Fatalf("the move gave %+v", moved)
	}
	expectUnder(acme, "old", "gvisor")
	expectUnder(r.Client, "operators", "")

	// A move of the profile takes the isolation along, even once that is no longer required.
	rig.Must(r.Client.RequireIsolation(t.Context(), "acme", ""))
	if moved := r.Outcomes(r.StartMoveTo("patient", "Tokyo")); !moved["old"].Moved || !moved["operators"].Moved {
		t.Fatalf("the move gave %+v", moved)
	}
	expectUnder(acme, "old", "gvisor")
}
