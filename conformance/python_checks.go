package conformance

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

// interpreter is a Python tool that runs its input.
const interpreter = `import os, time
def tool(code: str = ""):
    names = {"os": os, "time": time, "value": None}
    exec(code, names)
    return names["value"]
`

func pythonProposal(source string) contracts.EvaluationRequest {
	return contracts.EvaluationRequest{
		Tool: tool, Push: &contracts.PushRequest{Source: source},
		Cases: []contracts.Case{{Input: json.RawMessage(`{"code": "value = 6 * 7"}`), Expected: json.RawMessage(`42`)}},
	}
}

func (t *trial) installPython() {
	t.setUp(func() {
		must[contracts.Release](t, t.owner().publish(t.decide(pythonProposal(interpreter), contracts.VerdictAccepted)))
	})
}

func (t *trial) python(code string) contracts.CallRequest {
	return contracts.CallRequest{
		Tool:   tool,
		Input:  t.encode(map[string]string{"code": code}),
		WaitMS: new(t.Patience.Milliseconds()),
	}
}

func pythonMainJob(t *trial) {
	t.owner().evaluate(pythonProposal("def tool(:")).refused(http.StatusUnprocessableEntity, contracts.InvalidSource)
	t.decide(pythonProposal("def tool(code): return 41"), contracts.VerdictRejected)
	must[contracts.Release](t, t.owner().publish(t.decide(pythonProposal(interpreter), contracts.VerdictAccepted)))

	printing := t.owner().put("printing", t.python(`print("noise"); value = (2**53 + 1, "NaN")`)).is(
		contracts.StateSucceeded,
	)
	t.outputs(printing, `[9007199254740993, "NaN"]`)
	t.require(
		strings.Contains(printing.Logs, "noise") && printing.Usage.Known(), "the receipt lacks logs or usage: %s",
		t.encode(printing),
	)
	misspelt := contracts.CallRequest{Tool: tool, Input: json.RawMessage(`{"cdoe": ""}`)}
	t.owner().put("misspelt", misspelt).refused(http.StatusUnprocessableEntity, contracts.InvalidInput)
	t.failsWith(`1 / 0`, contracts.FailException)
	t.failsWith(`os.kill(os.getpid(), 9)`, contracts.FailCrashed)
	t.failsWith(`value = float("nan")`, contracts.FailInvalidOutput)
}

func (t *trial) failsWith(code string, want contracts.FailureCode) {
	failure := t.owner().put(t.name(), t.python(code)).is(contracts.StateFailed).Error
	t.require(
		failure != nil && failure.Code == want, "%s failed with %s; want the code %s", code, t.encode(failure), want,
	)
}

// pythonConfinement only looks at the sandbox from inside. It contacts nothing.
func pythonConfinement(t *trial) {
	const look = `
capabilities = [line.split()[1] for line in open("/proc/self/status") if line.startswith("CapEff")]
value = [dict(os.environ), int(capabilities[0], 16), open("/proc/net/route").readlines()[1:], os.access("/", os.W_OK), os.path.exists("/tmp/mark")]
open("/tmp/mark", "w").close()`
	t.installPython()
	for range 2 {
		t.outputs(t.owner().put(t.name(), t.python(look)).is(contracts.StateSucceeded), `[{}, 0, [], false, false]`)
	}
	t.failsWith(`value = len(b"x" * (1 << 40))`, contracts.FailMemoryLimit)
	t.failsWith(`value = "x" * (17 << 20)`, contracts.FailOutputLimit)
	t.failsWith(`time.sleep(3600)`, contracts.FailTimeout)
}

func pythonExecutorCrash(t *trial) {
	t.installPython()
	random, endless := t.python(`value = os.urandom(8).hex()`), hurried(t.python(`time.sleep(3600)`))
	done := t.owner().put("done", random).is(contracts.StateSucceeded)
	t.eventually(
		"the call is running",
		func() bool { return t.owner().put("interrupted", endless).is(open...).State == contracts.StateRunning },
	)
	t.crash(func() {
		t.setUp(func() {
			t.eventually(
				"the kill hook has taken effect",
				func() bool { return t.owner().status("interrupted").is(open...).State == contracts.StateUnknown },
			)
		})
	})

	t.same(t.settles("interrupted", contracts.StateAbandoned), t.owner().put("interrupted", endless).receipt())
	t.same(done, t.owner().put("done", random).receipt())
	t.eventually(
		"a new call succeeds",
		func() bool { return t.owner().put(t.name(), random).receipt().State == contracts.StateSucceeded },
	)
}
