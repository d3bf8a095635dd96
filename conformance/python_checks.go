package conformance

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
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

func (t *checker) installPython() {
	t.setUp(func() { t.release(pythonProposal(interpreter)) })
}

func (t *checker) python(code string) contracts.CallRequest {
	return contracts.CallRequest{
		Tool:   tool,
		Input:  t.encode(map[string]string{"code": code}),
		WaitMS: new(t.Patience.Milliseconds()),
	}
}

func pythonMainJob(t *checker) {
	t.admin.evaluate(pythonProposal("def tool(:")).refused(contracts.InvalidSource)
	t.rejects(pythonProposal("def tool(code): return 41"))
	t.release(pythonProposal(interpreter))

	noisy := t.python(`print("noise"); value = (2**53 + 1, "NaN")`)
	printing := t.admin.put("printing", noisy).is(contracts.StateSucceeded)
	t.outputs(printing, `[9007199254740993, "NaN"]`)
	t.require(strings.Contains(printing.Logs, "noise") && printing.Usage.Known(),
		"the receipt lacks logs or usage: %s", t.encode(printing))
	const hello = `{"name": "file.bin", "media_type": "application/octet-stream", "size": 5, "digest": %q}`
	made := t.admin.put("made", t.python(`value = b"hello"`)).is(contracts.StateSucceeded)
	t.outputs(made, fmt.Sprintf(hello, digest.Bytes([]byte("hello"))))
	t.failsWith(`import pathlib; value = pathlib.Path("/etc/mime.types")`, contracts.FailInvalidOutput)
	misspelt := contracts.CallRequest{Tool: tool, Input: json.RawMessage(`{"cdoe": ""}`)}
	t.admin.put("misspelt", misspelt).refused(contracts.InvalidInput)
	t.failsWith(`1 / 0`, contracts.FailException)
	t.failsWith(`os.kill(os.getpid(), 9)`, contracts.FailCrashed)
	t.failsWith(`value = float("nan")`, contracts.FailInvalidOutput)
}

func (t *checker) failsWith(code string, want contracts.FailureCode) {
	failure := t.admin.put(t.name(), t.python(code)).is(contracts.StateFailed).Error
	t.require(failure != nil && failure.Code == want,
		"%s failed with %s; want the code %s", code, t.encode(failure), want)
}

// pythonConfinement only looks at the sandbox from inside. It contacts nothing.
func pythonConfinement(t *checker) {
	const look = `
capabilities = [line.split()[1] for line in open("/proc/self/status") if line.startswith("CapEff")]
ordinary = ("HOME", "USER", "PATH", "LANG", "PYTHONHASHSEED", "QILBEE_INVOCATION_ID")
others = {k: v for k, v in os.environ.items() if k not in ordinary and not k.endswith(("_THREADS", "_CPU_COUNT"))}
value = [others, int(capabilities[0], 16), open("/proc/net/route").readlines()[1:], os.access("/", os.W_OK), os.path.exists("/tmp/mark")]
open("/tmp/mark", "w").close()`
	t.installPython()
	for range 2 {
		t.outputs(t.admin.put(t.name(), t.python(look)).is(contracts.StateSucceeded), `[{}, 0, [], false, false]`)
	}
	t.failsWith(`value = len(b"x" * (1 << 40))`, contracts.FailMemoryLimit)
	t.failsWith(`value = "x" * (17 << 20)`, contracts.FailOutputLimit)
	t.failsWith(`time.sleep(3600)`, contracts.FailTimeout)
}

func pythonExecutorCrash(t *checker) {
	t.installPython()
	random, endless := t.python(`value = os.urandom(8).hex()`), withoutWait(t.python(`time.sleep(3600)`))
	done := t.admin.put("done", random).is(contracts.StateSucceeded)
	t.eventually("the call is running", func() bool {
		return t.admin.put("interrupted", endless).is(openStates...).State == contracts.StateRunning
	})
	t.crash(func() {
		t.setUp(func() { t.awaitState("interrupted", "the kill hook has taken effect", contracts.StateUnknown) })
	})

	t.unchanged(t.settles("interrupted", contracts.StateAbandoned), t.admin.put("interrupted", endless).receipt())
	t.unchanged(done, t.admin.put("done", random).receipt())
	t.eventually("a new call succeeds", func() bool {
		return t.admin.put(t.name(), random).receipt().State == contracts.StateSucceeded
	})
}

// pythonSettings only pushes and evaluates. Its host is never granted, and nothing contacts it.
func pythonSettings(t *checker) {
	const functions = "def first(code): return 42\ndef second(code): return 42\n"
	declaring := func(setting string) contracts.PushRequest {
		return contracts.PushRequest{Source: "# /// script\n# [tool.qilbee]\n# " + setting + "\n# ///\n" + functions}
	}
	ship := func(push contracts.PushRequest) contracts.Artifact {
		proposal := pythonProposal("")
		proposal.Push = &push
		return t.artifact(t.release(proposal).Artifact)
	}
	var standard contracts.Artifact
	t.setUp(func() {
		standard = t.pushed(contracts.PushRequest{Source: interpreter})
		t.runtime = standard.Runtime
		t.profile = t.createProfile(contracts.ProfileSpec{Limits: contracts.Limits{OutputBytes: 64 << 10}})
		t.grant(tool, contracts.GrantRequest{Profile: t.profile, Secrets: []string{"TOKEN"}})
	})
	released := ship(contracts.PushRequest{
		Source: functions, Function: "second", Profile: t.profile, Secrets: []string{"TOKEN"},
	})

	changed := t.pushed(contracts.PushRequest{Source: functions + "# changed\n"})
	t.require(changed.Function == "second",
		"a revision's function is %s; want the released one's, second", changed.Function)
	t.runsWith(changed, released, "TOKEN")
	renamed := t.pushed(contracts.PushRequest{Source: "def renamed(code): return 42\n"})
	t.require(renamed.Function == "renamed",
		"a revision's function is %s; want its only one, renamed", renamed.Function)

	t.runsWith(t.pushed(declaring(`secrets = []`)), released)
	t.runsWith(t.pushed(declaring(`profile = "default"`)), standard, "TOKEN")
	t.admin.push(tool, declaring(`profil = "default"`)).refused(contracts.InvalidSource)
	greedy := declaring(`hosts = ["host.invalid"]`)
	greedy.Grant = true
	t.admin.push(tool, greedy).refused(contracts.NotGranted)

	t.runsWith(ship(declaring(`profile = "`+t.profile+`"`)), released, "TOKEN")
	t.runsWith(t.pushed(contracts.PushRequest{Source: functions + "# declares nothing\n"}), standard, "TOKEN")
}
