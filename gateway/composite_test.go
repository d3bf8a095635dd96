package gateway_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// shipParent releases a tool like script, whose code can call one child.
func (r *rig) shipParent(name, child string) {
	source := "# /// script\n# [tool.qilbee]\n# calls = [%q]\n# ///\nimport qilbee\n" +
		"def run(code=''):\n    names = {'call': qilbee.call, 'CallError': qilbee.CallError, 'value': None}\n    exec(code, names)\n    return names['value']\n"
	qilbeetest.Ship(r, r.Client, name, fmt.Sprintf(source, child), `{"input": {}, "expected": null}`)
}

func (r *rig) shipThreeLevels() {
	r.shipParent("middle", "script")
	r.shipParent("top", "middle")
}

func parentRunning(name, code string, wait time.Duration) contracts.CallRequest {
	request := running(code, wait)
	request.Tool = name
	return request
}

// catching is code that has a child run code, and catches whatever comes of it.
func catching(child, code string) string {
	return fmt.Sprintf(
		"try: value = call(%q, {'code': %s})\nexcept CallError as e: value = [e.state, e.code, e.exception[:1]]", child,
		must(json.Marshal(code)),
	)
}

// line returns the receipts from a call down through each first child.
func (r *rig) line(id string) []contracts.Receipt {
	receipt := r.status(id, 0)
	if len(receipt.Children) == 0 {
		return []contracts.Receipt{receipt}
	}
	return append([]contracts.Receipt{receipt}, r.line(receipt.Children[0])...)
}

func (r *rig) holdLeaf(id string) sandboxtest.Marker {
	marker := sandboxtest.NewMarker()
	r.call(id, parentRunning("top", catching("middle", catching("script", marker.Raise()+".wait()")), 0))
	sandboxtest.Eventually(r, "the leaf is running", marker.Raised)
	return marker
}

func (r *rig) expectLine(id string, want ...contracts.State) {
	r.Helper()
	r.status(id, long)
	if got := r.line(id); !slices.EqualFunc(
		got, want, func(c contracts.Receipt, s contracts.State) bool { return c.State == s },
	) {
		r.Errorf("the calls from %s down are %+v, want %v", id, got, want)
	}
}

func TestThreeLevels(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		r.shipThreeLevels()
		for leaf, want := range map[string]string{"value = 2**53 + 1": `9007199254740993`, "1 / 0": `["failed","exception",["ZeroDivisionError"]]`} {
			got := r.call(client.NewID(), parentRunning("top", catching("middle", catching("script", leaf)), long))
			if string(got.Output) != want || got.TreeUsage.Calls != 3 || got.TreeUsage.LowerBound {
				r.Errorf("with a leaf that runs %s: %s, %+v, %+v", leaf, got.Output, got.Error, got.TreeUsage)
			}
		}

		r.holdLeaf("leaf-cancelled")
		must(r.Client.Cancel(r.Context(), r.line("leaf-cancelled")[2].ID))
		r.expectLine("leaf-cancelled", contracts.StateFailed, contracts.StateFailed, contracts.StateCancelled)
		if got := r.status("leaf-cancelled", 0); got.Error == nil || string(got.Output) != "null" {
			r.Errorf("a parent that caught a cancel gave %s and %+v", got.Output, got.Error)
		}

		marker := r.holdLeaf("root-cancelled")
		must(r.Client.Cancel(r.Context(), "root-cancelled"))
		r.expectLine("root-cancelled", contracts.StateCancelled, contracts.StateCancelled, contracts.StateCancelled)
		if marker.Raised() {
			r.Error("the leaf of a cancelled tree still runs")
		}

		r.holdLeaf("leaf-lost").KillSandbox()
		r.expectLine("leaf-lost", contracts.StateAbandoned, contracts.StateAbandoned, contracts.StateAbandoned)
		if total := r.status("leaf-lost", 0).TreeUsage; !total.LowerBound {
			r.Errorf("I8: a tree with a lost call used %+v", total)
		}
	})
}

func TestCallingChildren(t *testing.T) {
	r := newRig(t)
	r.shipParent("parent", "script")
	for code, want := range map[string]string{
		"from concurrent.futures import ThreadPoolExecutor as P\nvalue = list(P(12).map(lambda n: call('script', value=n), range(12)))": `[0,1,2,3,4,5,6,7,8,9,10,11]`,
		"import datetime\nvalue = call('script', {'value': datetime.date(2026, 1, 2)})":                                                 `"2026-01-02"`,
		"call('other')":                     "add it to calls = [...]",
		"call('script', {'cdoe': ''})":      `unknown property "cdoe"`,
		"call('script', value=object())":    "input['value'] of script is of type object",
		"call('script', value='x' * 2**20)": "over this tool's limit",
		"for _ in range(257):\n  try: call('script', wrong=1)\n  except CallError as e: value = e.message": "at most 256 calls",
	} {
		got := r.call(client.NewID(), parentRunning("parent", code, long))
		if said := string(got.Output) + cmp.Or(got.Error, new(contracts.Failure)).Message; !strings.Contains(
			said, want,
		) {
			t.Errorf("%s gave %s, want %s", code, said, want)
		}
	}
}

func TestAParentThatLeavesAChildBehindDoesNotSucceed(t *testing.T) {
	r := newRig(t)
	r.shipParent("parent", "script")
	child, parent := sandboxtest.NewMarker(), sandboxtest.NewMarker()
	code := fmt.Sprintf(
		"import threading\nthreading.Thread(target=call, args=('script', {'code': %q}), daemon=True).start()\n%s.wait()",
		child.Raise()+".wait()",
		parent.Raise(),
	)
	r.call("hasty", parentRunning("parent", code, 0))
	sandboxtest.Eventually(t, "both are running", func() bool { return child.Raised() && parent.Raised() })
	parent.Lower()
	r.expectLine("hasty", contracts.StateFailed, contracts.StateCancelled)
}

func TestWaitingForAChildIsNotTheParentsTime(t *testing.T) {
	r := newRig(t)
	r.setLimits("brief", contracts.Limits{WallMS: 4000})
	r.shipParent("parent", "script")
	got := r.call("waiting", parentRunning("parent", "call('script', code='time.sleep(4.5)')\nwhile True: pass", long))
	if line := r.line("waiting"); got.Error == nil || got.Error.Code != contracts.FailTimeout ||
		line[1].State != contracts.StateSucceeded {
		t.Errorf("want a timeout once the child has succeeded, and got %+v", line)
	}
}

func TestComputingBesideAWaitIsTheParentsTime(t *testing.T) {
	r := newRig(t)
	r.setLimits("brief", contracts.Limits{WallMS: 2000})
	r.shipParent("parent", "script")
	const code = "import threading\nthreading.Thread(target=call, args=('script', {'code': 'time.sleep(600)'})).start()\nwhile True: pass"
	if got := r.call(
		"busy", parentRunning("parent", code, long),
	); got.Error == nil || got.Error.Code != contracts.FailTimeout ||
		*got.Usage.WallMS < 2000 {
		t.Errorf("the receipt is %+v", got)
	}
}

func TestATreeFinishesOnADrainingExecutor(t *testing.T) {
	r := newRig(t)
	r.shipParent("parent", "script")
	marker := sandboxtest.NewMarker()
	r.call("begun", parentRunning("parent", marker.Raise()+".wait()\nvalue = call('script', value=1)", 0))
	sandboxtest.Eventually(t, "the parent is running", marker.Raised)
	must(r.Client.SetExecutorState(
		t.Context(), r.status("begun", 0).Executor, contracts.ExecutorStateRequest{State: contracts.ExecutorDraining},
	))
	marker.Lower()
	r.expectLine("begun", contracts.StateSucceeded, contracts.StateSucceeded)
}
