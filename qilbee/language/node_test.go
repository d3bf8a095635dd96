package language_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/language"
)

var node = language.ForFile("tool.ts")

func TestAFileKeepsItsDialect(t *testing.T) {
	for file, want := range map[string]string{"a.mts": "typescript", "a.cjs": "javascript", "": "typescript"} {
		l := language.OfManifest(contracts.Manifest{File: file, Runtime: contracts.Runtime{Harness: "node.v1"}})
		if l.ID != "node" || l.Highlighter != want || l.FenceMarks[0] != want {
			t.Errorf("%q gave %+v", file, l.Dialect)
		}
	}
	for name, want := range map[string]bool{
		"add.ts": true, "add.cjs": true, "config.ts": true,
		"add.d.ts": false, "add.test.ts": false, "vite.config.mjs": false, "_util.js": false, "package.json": false,
	} {
		if got := language.IsToolFile(name); got != want {
			t.Errorf("%s gave %t", name, got)
		}
	}
}

func TestNodesDefaultFunction(t *testing.T) {
	for source, want := range map[string]string{
		"function run() {}\nexport const addUp = (a: number): number => a": "addUp",
		"exports.other = function inner() {}\nasync function* run() {}":    "run",
		"const n = (1 + 2) * 3, s = 'function a() {}'; let b = x => x":     "b",
		"function a() { function run() {} }\nfunction b() {}":              "",
	} {
		if got := node.DefaultFunction("add-up", source); got != want {
			t.Errorf("%q gave %q, want %q", source, got, want)
		}
	}
}

type nodeFolder map[string]string

func (f nodeFolder) Has(path string) bool             { return f[path] != "" }
func (f nodeFolder) Read(path string) (string, error) { return f[path], nil }
func (f nodeFolder) Encloses(string) bool             { return false }

func TestNodesModulesAndTheirPackages(t *testing.T) {
	folder := nodeFolder{
		"a.ts":         `import "./lib"; import "./tool.js"`,
		"a.js":         "compiled",
		"types.d.ts":   "type A = 1",
		"unused.ts":    "1",
		"lib/index.js": `require("../rates.json"); require("yaml"); require("ms")`,
		"rates.json":   "{}",
		"package.json": `{"dependencies": {"zod": "^4", "ms": "2", "own": "workspace:*"}, "devDependencies": {"yaml": "2"}}`,
	}
	find := func(source string) (language.FoundModules, error) {
		return node.FindModules(language.ModuleSearch{
			File: "tool.ts", Source: source, Packages: []string{"ms@1"}, Folder: folder, ReadNearest: folder.Read,
		})
	}
	found, err := find(`import "./a.js"; import type {A} from "./types"; import type {B} from "../b"; import "zod/v4"`)
	got := slices.Concat(found.Modules.Paths(), found.Requirements)
	if want := "a.ts lib/index.js rates.json types.d.ts yaml@2 zod@^4"; err != nil || strings.Join(got, " ") != want {
		t.Errorf("got %q, %v", got, err)
	}
	for module, says := range map[string]string{
		"../b": "outside the tool's folder", "./node_modules/a": "by its name", "own": "takes own from a workspace",
	} {
		if _, err := find(`import "` + module + `"`); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s gave %v", module, err)
		}
	}
}

const failingTool = `class Refusal extends Error {}
class CallError extends Error { get name() { return "CallError"; } }
const cases = {
  thrown() { const s = "𝒳𝒳"; throw new Refusal("no\n    at forged (tool.js:1:1)"); },
  later() { const error = new RangeError("no"); throw error; },
  accident(x) { throw new TypeError(x.y); },
  builtIn() { return JSON.parse("{"); },
  length() { return new Array(-1); },
  asserted() { require("assert").ok(false); },
  named() { ({ [process.argv[2]]() { null.x; } })[process.argv[2]](); },
  child() { throw new CallError("child other failed: no"); },
};
console.log(JSON.stringify(Object.values(cases).map((run) => {
  try { run(); } catch (e) {
    const traceback = e.stack.replaceAll(__dirname + "/", "");
    return { exception: [e.constructor.name, "Error"], message: traceback.slice(0, traceback.indexOf(e.message)) + e.message, traceback };
  }
})));`

func TestNodesStackTracesAreDiagnosed(t *testing.T) {
	file := filepath.Join(t.TempDir(), "tool.js")
	os.WriteFile(file, []byte(failingTool), 0o600)
	output, err := exec.Command("node", file, "private").Output()
	var failures []contracts.Failure
	if err != nil || json.Unmarshal(output, &failures) != nil {
		t.Fatalf("%s, %v", output, err)
	}
	var got []language.Diagnosis
	for _, failure := range failures {
		got = append(got, node.Diagnose(map[string]string{"tool.js": failingTool}, failure))
	}
	const raised, bug = contracts.FailureRaised, contracts.FailureBug
	want := []language.Diagnosis{
		{raised, "Refusal", "tool.js:4 in thrown"},
		{raised, "RangeError", "tool.js:5 in later"},
		{bug, "TypeError", "tool.js:6 in accident"},
		{bug, "SyntaxError", "tool.js:7 in builtIn"},
		{bug, "RangeError", "tool.js:8 in length"},
		{bug, "AssertionError", "tool.js:9 in asserted"},
		{bug, "TypeError", "tool.js:10 in <anonymous>"},
		{contracts.FailureChild, "CallError", "tool.js:11 in child"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
