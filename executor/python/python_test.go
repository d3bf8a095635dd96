package python_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/python"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/bwrap"
	"github.com/qilbee-tools/platform/executor/worker"
)

var (
	bestAvailable = sync.OnceValues(func() (*worker.Sandboxed, error) {
		return builtin.Python(context.Background(), builtin.Config{Python: python.Config{Interpreter: *interpreter}})
	})
	withoutCgroups = sync.OnceValues(func() (*worker.Sandboxed, error) {
		config := builtin.Config{Python: python.Config{Interpreter: *interpreter}, Bwrap: bwrap.Config{NoCgroups: true}}
		return builtin.Python(context.Background(), config)
	})
)

// rig calls tools under a profile that a test may change.
type rig struct {
	*testing.T
	python  *worker.Sandboxed
	profile contracts.ProfileSpec
}

func newRig(t *testing.T, open func() (*worker.Sandboxed, error)) *rig {
	t.Helper()
	p, err := open()
	if err != nil {
		t.Fatal(err)
	}
	// Generous, so that a loaded machine fails no test that is not about time.
	limits := contracts.Limits{WallMS: 120_000}
	return &rig{t, p, contracts.ProfileSpec{Runtime: p.Runtime(), Limits: limits}.WithDefaults()}
}

func (r *rig) start(ctx context.Context, source, input string) executor.Execution {
	r.Helper()
	artifact := contracts.Manifest{
		Tool:      "tool",
		Source:    source,
		Signature: contracts.Signature{Function: "run", OutputSchema: []byte(`{}`)},
	}
	e, err := r.python.Call(ctx, executor.Call{Artifact: artifact, Profile: r.profile, Input: json.RawMessage(input)})
	if err != nil {
		r.Error(err)
	}
	return e
}

// run calls a function with this body.
func (r *rig) run(body string) executor.Execution {
	r.Helper()
	return r.start(r.Context(), function(body), `{}`)
}

func function(body string) string {
	return "import os, sys, time\ndef run():\n    " + strings.ReplaceAll(strings.TrimSpace(body), "\n", "\n    ") + "\n"
}

func (r *rig) expectOutput(e executor.Execution, want string) {
	r.Helper()
	if e.Result.Error != nil || string(e.Result.Output) != want {
		r.Errorf(
			"the output is %.300s, want %.300s\nerror: %+v\nlogs: %s", e.Result.Output, want, e.Result.Error,
			e.Result.Logs,
		)
	}
}

func (r *rig) expectFailure(e executor.Execution, code contracts.FailureCode, says string) {
	r.Helper()
	if got := e.Result.Error; got == nil || got.Code != code || !strings.Contains(got.Message, says) ||
		e.Result.Output != nil {
		r.Errorf("got %.300s and %+v, want %s saying %q\nlogs: %s", e.Result.Output, got, code, says, e.Result.Logs)
	}
}

func TestCalling(t *testing.T) {
	for name, test := range map[string]struct{ source, input, want string }{
		"input as sent": {
			"def run(**kw): return kw",
			`{"z": 3.0, "a": 9007199254740993, "s": "a\u0000b NaN é😀"}`, `{"z":3.0,"a":9007199254740993,"s":"a\u0000b NaN é😀"}`,
		},
		"huge integer":    {"def run(): return 10**5000", `{}`, "1" + strings.Repeat("0", 5000)},
		"tuples and keys": {"def run(): return {1: (1, range(2)), None: {'a': 1}.keys()}", `{}`, `{"1":[1,[0,1]],"null":["a"]}`},
		"generator":       {"def run(n): yield from map(str, range(n))", `{"n": 2}`, `["0","1"]`},
		"async":           {"import asyncio\nasync def run(): return await asyncio.to_thread(int)", `{}`, `0`},
		"async generator": {"async def run():\n    yield 1\n    yield 2", `{}`, `[1,2]`},
		"positional only": {"def run(a, b=2, /, *, c): return [a, b, c]", `{"c": 3, "a": 1}`, `[1,2,3]`},
		"decorated":       {"import functools\n@functools.cache\ndef run(a, /): return a", `{"a": 1}`, `1`},
		"main block":      {"def run(): return 1\nif __name__ == '__main__': raise SystemExit(9)", `{}`, `1`},
		"dataclass":       {"from __future__ import annotations\nimport dataclasses\n@dataclasses.dataclass\nclass P: x: int\ndef run(): return P(1).x", `{}`, `1`},
		"process pool":    {"import multiprocessing as m\ndef f(x): return x * x\ndef run():\n    with m.get_context('fork').Pool(2) as p: return p.map(f, [2, 3])", `{}`, `[4,9]`},
		"spawned pool":    {"import multiprocessing as m\ndef f(x): return x * x\ndef run():\n    with m.get_context('spawn').Pool(1) as p: return p.map(f, [2])", `{}`, `[4]`},
		"own source":      {"import inspect\ndef run(): return inspect.getsource(run) in open(__file__).read() + '\\n'", `{}`, `true`},
		"home":            {"import getpass, pathlib\ndef run(): return getpass.getuser(), str(pathlib.Path.home())", `{}`, `["tool","/tmp"]`},
		"many threads":    {"import threading as t\ndef run():\n    b = t.Barrier(51)\n    for _ in range(50): t.Thread(target=b.wait).start()\n    return b.wait() < 51", `{}`, `true`},
		"stray thread":    {"import threading as t\ndef run(): t.Thread(target=t.Event().wait).start()", `{}`, `null`},
		"forked twin":     {"import os\ndef run():\n    child = os.fork()\n    if child: os.wait()\n    return child > 0", `{}`, `true`},
		"sqlite":          {"import sqlite3\ndef run(): return sqlite3.connect('x.db').execute('select 1').fetchone()", `{}`, `[1]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, bestAvailable)
			r.expectOutput(r.start(t.Context(), test.source, test.input), test.want)
		})
	}
}

func TestAnIsolationThatCannotForkStartsTheHarness(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	r.profile.HashSeed = 7
	const body = `return [hash("a"), dict(os.environ), sys.path, sys.stdout.encoding, __file__, os.getcwd()]`
	forked := r.run(body)

	r.python = &worker.Sandboxed{
		Language:  r.python.Language,
		Isolation: struct{ sandbox.Isolation }{r.python.Isolation},
	}
	r.expectOutput(r.run(body), string(forked.Result.Output))
	r.expectOutput(r.run(`return "supervisor" in sys.modules`), `false`)
	r.expectFailure(r.graded(`1 / 0`), contracts.FailException, "ZeroDivisionError")
	if got, err := r.describe("def only(): ...", ""); err != nil || got.Function != "only" {
		t.Errorf("Describe = %+v, %v", got, err)
	}
}

func TestFailures(t *testing.T) {
	for body, want := range map[string]struct {
		code contracts.FailureCode
		says string
	}{
		`return {"a": [0, float("nan")]}`: {contracts.FailInvalidOutput, "output['a'][1] is nan"},
		`return [object()]`:               {contracts.FailInvalidOutput, "output[0] is of type object"},
		`return 1j`:                       {contracts.FailInvalidOutput, "type complex"},
		`return ["\ud800"]`:               {contracts.FailInvalidOutput, "output[0] has a lone surrogate"},
		`return {1: 0, "1": 0}`:           {contracts.FailInvalidOutput, "two keys"},
		`a = []; a.append(a); return a`:   {contracts.FailInvalidOutput, "limit of 128 levels"},
		`return iter(int, 1)`:             {contracts.FailOutputLimit, "limit of 1 MiB"},
		`raise ValueError("a\0b \ud800")`: {contracts.FailException, "ValueError: a\x00b"},
		`sys.exit(3)`:                     {contracts.FailException, "SystemExit: 3"},
		`return input()`:                  {contracts.FailException, "EOFError"},
		`return run()`:                    {contracts.FailException, "RecursionError"},
		`os._exit(0)`:                     {contracts.FailCrashed, "status 0 and no result"},
		`os.kill(os.getpid(), 11)`:        {contracts.FailCrashed, "segmentation fault"},
		`os.write(3, b'{"failure": {"code": "not_received", "message": "x"}}\n'); os._exit(0)`: {contracts.FailException, "x"},
	} {
		t.Run(body, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, bestAvailable)
			r.expectFailure(r.run(body), want.code, want.says)
		})
	}
}

func TestAToolRecursesAsDeepAsOnItsOwn(t *testing.T) {
	r := newRig(t, bestAvailable)
	r.expectOutput(r.run("depth = lambda n: n and 1 + depth(n - 1); return depth(998)"), "998")
}

func TestTracebackIsTheToolsOwn(t *testing.T) {
	e := newRig(
		t,
		bestAvailable,
	).start(
		t.Context(),
		"def run():\n    return helper()\n\x0c\ndef helper():\n    return {}['k']\n",
		`{}`,
	)
	got := e.Result.Error
	if got == nil || fmt.Sprint(got.Exception) != "[KeyError LookupError Exception BaseException]" ||
		!strings.Contains(
			got.Traceback, "File \"tool.py\", line 5, in helper\n    return {}['k']",
		) || strings.Contains(got.Traceback, "qilbee") {
		t.Errorf("got %+v", got)
	}
}

func TestPrintingIsNotReturning(t *testing.T) {
	r := newRig(t, bestAvailable)
	e := r.run(`
import logging
print('{"output": "fake"}')
os.write(1, b"raw\0\xff\n")
logging.warning("careful")
print("again", file=open("/dev/stdout", "w"))
return "NaN"`)
	r.expectOutput(e, `"NaN"`)
	if want := "{\"output\": \"fake\"}\nraw\x00\ufffd\nWARNING:root:careful\nagain\n"; e.Result.Logs != want {
		t.Errorf("the logs are %q, want %q", e.Result.Logs, want)
	}
}

func TestOutputAndLogLimits(t *testing.T) {
	r := newRig(t, bestAvailable)
	e := r.run(`print("x" * 65535); return "é" * (2**19 - 1)`)
	r.expectOutput(e, `"`+strings.Repeat("é", 1<<19-1)+`"`)
	if len(e.Result.Logs) != contracts.MaxLogBytes || e.Result.LogsTruncated {
		t.Errorf("logs at the limit: %d bytes, truncated %v", len(e.Result.Logs), e.Result.LogsTruncated)
	}

	e = r.run(`print("x" * 10**7); return "é" * (2**19 - 1) + "!"`)
	r.expectFailure(e, contracts.FailOutputLimit, "the tool ran, but its output is over the limit of 1 MiB")
	if rest := strings.TrimLeft(e.Result.Logs, "x"); len(e.Result.Logs)-len(rest) != contracts.MaxLogBytes ||
		!strings.Contains(rest, "cut at the limit of 64 KiB") || !e.Result.LogsTruncated {
		t.Errorf("logs over the limit end in %q, truncated %v", rest, e.Result.LogsTruncated)
	}
}

func TestProfileFixesTheEnvironment(t *testing.T) {
	r := newRig(t, bestAvailable)
	const body = `return [hash("a"), time.strftime("%z", time.localtime(0)), sys.stdout.encoding]`
	first := string(r.run(body).Result.Output)
	r.expectOutput(r.run(body), first)
	hash, rest, _ := strings.Cut(first, ",")
	if rest != `"+0000","utf-8"]` {
		t.Errorf("got %s", first)
	}
	r.profile.HashSeed, r.profile.TimeZone = 7, "Asia/Tokyo"
	if got := string(r.run(body).Result.Output); strings.HasPrefix(got, hash) || !strings.Contains(got, "+0900") {
		t.Errorf("under another seed and zone: %s", got)
	}
}

func (r *rig) describe(source, function string) (executor.Description, error) {
	return r.python.Describe(
		r.Context(), executor.DescribeRequest{Tool: "my-tool", Source: source, Function: function, Profile: r.profile},
	)
}

func TestDescribeChoosesTheFunction(t *testing.T) {
	for _, test := range []struct{ source, asked, want, refusal string }{
		{"def run(): ...\ndef my_tool(): ...", "", "my_tool", ""},
		{"def run(): ...\ndef other(): ...", "", "run", ""},
		{"from subprocess import run\nclass C: ...\ndef main(): ...\ndef _h(): ...\ndef only(): ...", "", "only", ""},
		{"import typing\nId = typing.NewType('Id', int)\ndef lookup(): ...\nfind = lookup", "", "lookup", ""},
		{"def total(*numbers): ...", "", "", "take a list instead"},
		{"def a(): ...\ndef _b(): ...", "_b", "_b", ""},
		{"def a(): ...\ndef b(): ...", "", "", "(a, b); choose one with --function"},
		{"def a(): ...", "aa", "", "no function 'aa'; the file defines: a"},
		{"x = 1", "", "", "no public function"},
		{"def a():\n    return (1,\n", "", "", "File \"my-tool.py\", line 2"},
		{"from json import nothing\ndef a(): ...", "", "", "cannot import name 'nothing'"},
		{"from qilbee import call\ndef only(): ...", "", "only", ""},
		{"from qilbee import call\ndef only(): ...", "call", "", "no function 'call'"},
		{"import sys\nsys.exit(1)", "", "", "SystemExit"},
		{"class FieldInfo: pass\ndef run(n: int = FieldInfo()): pass", "", "", "give a plain default"},
		{"x = 1\x00", "", "", "null bytes"},
	} {
		got, err := newRig(t, bestAvailable).describe(test.source, test.asked)
		if got.Function != test.want ||
			(test.refusal != "" && (!errors.Is(err, contracts.InvalidSource) || !strings.Contains(err.Error(), test.refusal))) {
			t.Errorf("%q: got %q, %v; want %q, %q", test.source, got.Function, err, test.want, test.refusal)
		}
	}
}

func TestDescribeDerivesSchemas(t *testing.T) {
	const source = `from typing import *
Tree = List["Tree"]
def run(a: int, b: Optional[str], c: Tuple[float, bool], d: dict[str, list[int]], e: Literal["x", 1],
        f: Tree, g: set[int], h, i: Annotated[tuple[str, ...], "doc"], j: int = None, k: str | Any = "k", *rest, **more: bool) -> Iterator[None]:
    """Does it.

    Well."""
`
	const want = `{"description": "The function's *rest is always empty.", "type": "object", "required": ["a", "b", "c", "d", "e", "f", "g", "h", "i"], "additionalProperties": {"type": "boolean"}, "properties": {
		"a": {"type": "integer"},
		"b": {"anyOf": [{"type": "string"}, {"type": "null"}]},
		"c": {"type": "array", "prefixItems": [{"type": "number"}, {"type": "boolean"}], "minItems": 2, "maxItems": 2},
		"d": {"type": "object", "additionalProperties": {"type": "array", "items": {"type": "integer"}}},
		"e": {"enum": ["x", 1]},
		"f": %s, "g": {"type": "array", "items": {"type": "integer"}}, "h": {},
		"i": {"type": "array", "items": {"type": "string"}, "description": "doc"},
		"j": {"anyOf": [{"type": "integer"}, {"type": "null"}], "default": null},
		"k": {"default": "k"}}}`
	for prefix, tree := range map[string]string{
		"":                                     `{"type": "array", "items": {"type": "array"}}`,
		"from __future__ import annotations\n": `{"type": "array"}`,
	} {
		got, err := newRig(t, bestAvailable).describe(prefix+source, "")
		if err != nil || got.Description != "Does it.\n\nWell." ||
			!strictjson.Equal(got.InputSchema, fmt.Appendf(nil, want, tree), 0) ||
			string(got.OutputSchema) != `{"type":"array","items":{"type":"null"}}` {
			t.Errorf("with %q: got %s, %v", prefix, got.Signature, err)
		}
	}
}
