package e2e_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestACompositeOnOneSlotOutlivesItsGateway(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, bin, "")
	server := c.Serve("QILBEED_LIMITS_CONCURRENCY=1")
	c.AddExecutor("small", []*cluster.Server{server}, "--slots", "1")
	shipScript(t, server.Client)
	const header = "# /// script\n# [tool.qilbee]\n# calls = [%q]\n# ///\nfrom qilbee import call\n"
	const cases = `{"input": {}, "expected": [1, 2]}`
	qilbeetest.Ship(t, server.Client, "middle", fmt.Sprintf(header, "script")+`
def run(between=""):
    first = call("script", code="value = 1")
    exec(between)
    return [first, call("script", code="value = 2")]`, cases)
	qilbeetest.Ship(
		t, server.Client, "top", fmt.Sprintf(header, "middle")+"def run(**input): return call('middle', input)", cases,
	)

	marker := sandboxtest.NewMarker()
	input := must(json.Marshal(map[string]string{"between": marker.Raise() + ".wait()"}))
	must(server.Client.Call(t.Context(), "tree", contracts.CallRequest{Tool: "top", Input: input, WaitMS: new(int64)}))
	sandboxtest.Eventually(t, "middle is between its children", marker.Raised)
	must(0, server.Kill(t.Context()))
	marker.Lower()
	must(0, server.Start(t.Context()))

	root := must(server.Client.Status(t.Context(), "tree", long))
	if string(root.Output) != "[1,2]" || root.TreeUsage.Calls != 4 {
		t.Fatalf("the root is %+v", root)
	}
	middle := must(server.Client.Status(t.Context(), root.Children[0], 0))
	for _, id := range append(middle.Children, middle.ID, root.ID) {
		if count := c.Dispatches(id); count != 1 {
			t.Errorf("%s was dispatched %d times", id, count)
		}
	}
}
