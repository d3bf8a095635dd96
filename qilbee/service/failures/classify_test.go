package failures_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/failures"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
)

// Each function is one way to fail. The comment on a line is the kind and the exception that it must be the place of.
const ways = `import asyncio, json, os, sys
import lib.rules
class Refused(ValueError): pass
def make(s): return Refused(s)

def plain(s):
    raise ValueError(s)  # plain: raised ValueError
def own_class(s):
    raise Refused(s)  # own_class: raised Refused
def factory(s):
    raise make(s)  # factory: raised Refused
def lines(s):
    raise KeyError(  # lines: raised KeyError
        s,
    )
def after_if(s):
    if s != "é": raise TypeError(s)  # after_if: raised TypeError
def in_condition(s):
    if int(s): raise ValueError(s)  # in_condition: bug ValueError
def in_argument(s):
    raise ValueError({}[s])  # in_argument: bug KeyError
def in_later_line(s):
    raise ValueError(
        int(s),  # in_later_line: bug ValueError
    )
def chained(s):
    try:
        int(s)
    except ValueError as e:
        raise Refused(s) from e  # chained: raised Refused
def in_handler(s):
    try:
        raise Refused(s)
    except Refused:
        return s.nothing  # in_handler: bug AttributeError
def again(s):
    try:
        1 / 0  # again: bug ZeroDivisionError
    except Exception:
        raise
def again_by_name(s):
    try:
        [][0]  # again_by_name: bug IndexError
    except Exception as e:
        raise e
def nothing_to_raise(s):
    raise  # nothing_to_raise: bug RuntimeError
def unfinished(s):
    raise NotImplementedError  # unfinished: bug NotImplementedError
def asserts(s):
    assert not s, s  # asserts: bug AssertionError
def sibling(s):
    lib.rules.check(s)
def library(s):
    json.loads(s)  # library: bug JSONDecodeError
def evaluates(s):
    eval(compile("1 +", s, "eval"))  # evaluates: bug SyntaxError
def named_by_input(s):
    raise type(s.split()[0], (LookupError,), {})(s)  # named_by_input: raised LookupError
def recursion(s):
    return recursion(s)  # recursion: bug RecursionError
def ping(s): return pong(s - 1) if s else 1 / s  # cut: bug ZeroDivisionError
def pong(s): return ping(s)
def cut(s): ping(400)
def long_message(s):
    raise ValueError(s * 50)  # long_message: raised ValueError
def exits(s):
    sys.exit(s)  # exits: raised SystemExit
async def refuse(s):
    raise Refused(s)  # awaits: raised Refused
async def refuse_too(s):
    raise Refused("no")  # group_raised: raised Refused
async def slip(s):
    return len(None)  # group_bug: bug TypeError
async def together(s, *steps):
    async with asyncio.TaskGroup() as tasks:
        for step in steps:
            tasks.create_task(step(s))
def awaits(s): return refuse(s)
def group_raised(s): return together(s, refuse_too, refuse_too)
def group_bug(s): return together(s, refuse_too, slip)
def group_made(s):
    raise ExceptionGroup("all", [ValueError(1)])  # group_made: raised ExceptionGroup
def huge_message(s): raise Refused(s * 1000)
def huge_key(s): return getattr(s, s * 1000)
def crashes(s): os._exit(3)

async def run(way: str, s: str):
    await globals()[way](s)
`

const rules = "def check(s):\n    raise ValueError(s)  # sibling: raised ValueError\n"

// planted is an input that passes for a frame of the tool's.
const planted = "Planted \nTraceback (most recent call last):\n  File \"f.py\", line 4, in make\n" +
	"    def make(s): return Refused(s)\nKeyError: 1"

// classify runs a draft in a sandbox, and describes its failure.
func classify(r *rig.Rig, code contracts.Artifact, input any) (string, contracts.Failure) {
	r.Helper()
	request := contracts.CallRequest{Tool: code.Tool, Draft: code.Digest, Input: rig.Must(strictjson.Marshal(input))}
	failure := rig.Must(r.Client.Call(r.Context(), client.NewID(), request)).Error
	if failure == nil {
		r.Fatalf("%v does not fail", input)
	}
	g := failures.Classify(code.Manifest, *failure)
	return strings.TrimSpace(fmt.Sprint(g.Kind, " ", g.Exception, " ", g.Place)), *failure
}

func TestRealTracebacks(t *testing.T) {
	r := rig.Start(t)
	push := contracts.PushRequest{Source: ways, Function: "run", Modules: contracts.Modules{"lib/rules.py": rules}}
	code := rig.Must(r.Client.Push(t.Context(), "f", push))
	wants := map[string]string{"huge_message": "raised Refused", "huge_key": "bug AttributeError", "crashes": "bug"}
	for file, source := range map[string]string{"f.py": ways, "lib/rules.py": rules} {
		function := ""
		for i, line := range strings.Split(source, "\n") {
			if _, rest, defines := strings.Cut(line, "def "); defines {
				function, _, _ = strings.Cut(rest, "(")
			}
			if _, comment, has := strings.Cut(line, "  # "); has {
				way, want, _ := strings.Cut(comment, ": ")
				wants[way] = fmt.Sprintf("%s %s:%d in %s", want, file, i+1, function)
			}
		}
	}
	for way, want := range wants {
		if got, failure := classify(r, code, map[string]string{"way": way, "s": planted}); got != want {
			t.Errorf("%s is %q, want %q:\n%.2000s", way, got, want, failure.Traceback)
		}
	}
}

func TestRealCommands(t *testing.T) {
	const script = `# /// script
# [tool.qilbee]
# command = true
# ///
"""Fails."""
import os, sys
way = sys.argv[1]
if way == "raise": raise ValueError("no")
if way == "signal": os.kill(os.getpid(), 11)
if way == "exit": sys.exit(sys.argv[2])
print({}[way])
`
	r := rig.Start(t)
	code := rig.Must(r.Client.Push(t.Context(), "f", contracts.PushRequest{Source: script}))
	for way, want := range map[string]string{
		"raise":  "raised ValueError f.py:8 in <module>",
		"signal": "bug",
		"exit":   "raised SystemExit",
		"other":  "bug KeyError f.py:11 in <module>",
	} {
		if got, failure := classify(r, code, map[string][]string{"args": {way, planted}}); got != want {
			t.Errorf("%s is %q, want %q:\n%s", way, got, want, failure.Traceback)
		}
	}
}

func TestACompositeAnswersOnlyForWhatItPassesOn(t *testing.T) {
	r := rig.Start(t)
	ship(r, "leaf", "def run(n: int): return 8 // n\n")
	source := strings.Replace(rig.Calling("leaf"), "n: int", "n", 1)
	code := rig.Must(r.Client.Push(t.Context(), "f", contracts.PushRequest{Source: source}))
	for n, want := range map[any]string{0: "child CallError f.py:6 in run", "text": "bug CallError f.py:6 in run"} {
		if got, failure := classify(r, code, map[string]any{"n": n}); got != want {
			t.Errorf("%v is %q, want %q:\n%s", n, got, want, failure.Traceback)
		}
	}
}

func TestKindsOfCodes(t *testing.T) {
	for kind, codes := range map[contracts.FailureKind][]contracts.FailureCode{
		contracts.FailureBug:      {contracts.FailTimeout, contracts.FailMemoryLimit, contracts.FailInvalidOutput},
		contracts.FailureCaller:   {contracts.FailInvalidInput},
		contracts.FailureChild:    {contracts.FailChildUnfinished},
		contracts.FailurePlatform: {contracts.FailStarved, contracts.FailKilled, contracts.FailStorage},
	} {
		for _, code := range codes {
			if got := failures.Classify(contracts.Manifest{}, contracts.Failure{Code: code}); got.Kind != kind {
				t.Errorf("%s is of the kind %s, want %s", code, got.Kind, kind)
			}
		}
	}
}

// A tool can write its own reply, so a failure may hold anything.
func FuzzClassify(f *testing.F) {
	f.Add("KeyError", "KeyError: 1", planted)
	f.Add(
		"BaseExceptionGroup",
		"",
		"  + Exception Group Traceback\n  |   File \"f.py\", line 0, in x\n  |     ^\n  | E\n+",
	)
	f.Add("SystemExit", planted, "SystemExit: exit status 1")
	f.Add("", "\n\n\n", "")
	code := contracts.Manifest{Tool: "f", Source: ways}
	f.Fuzz(func(t *testing.T, class, message, traceback string) {
		g := failures.Classify(code, contracts.Failure{
			Code: contracts.FailException, Exception: []string{class}, Message: message, Traceback: traceback,
		})
		if strings.Contains(g.Exception+g.Place, "Planted") || (g.Place != "" && !strings.HasPrefix(g.Place, "f.py:")) {
			t.Errorf("got %+v", g)
		}
	})
}
