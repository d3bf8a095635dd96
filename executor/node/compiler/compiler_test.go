package compiler_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/executor/node/compiler"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

var update = flag.Bool("update", false, "rewrite the expected bindings in testdata")

func TestCompile(t *testing.T) {
	r := newRig(t)
	t.Run("types", func(t *testing.T) {
		checkBindings(t, "types", r.compile(t, compiler.Request{Main: "main.ts", Sources: sources(t, "types")}))
	})
	t.Run("JSDoc", func(t *testing.T) {
		checkBindings(t, "jsdoc", r.compile(t, compiler.Request{Main: "main.js", Sources: sources(t, "jsdoc")}))
	})
	t.Run("started ahead", r.testAhead)
	t.Run("modules", r.testModules)
	t.Run("a script", r.testScript)
	t.Run("a package's types", r.testPackage)
	t.Run("missing types", r.testMissingTypes)
	t.Run("syntax errors", r.testSyntax)
	t.Run("one compile for each tenant", r.testCache)
}

// testAhead shows that preparing for a job leaves nothing that changes it.
func (r *rig) testAhead(t *testing.T) {
	load := func(program sandbox.Program, limit int) (contracts.Result, error) {
		program.Environment[sandbox.ReadyVariable], program.Waits = "1", false
		result, err := r.load(program, limit)
		if len(program.Stdin) > 0 && len(result.Logs) != 1 {
			t.Errorf("the harness wrote %q, and not one byte, when it was ready", result.Logs)
		}
		return result, err
	}
	tool, err := r.Compile(
		t.Context(),
		compiler.Request{Tenant: "b", Main: "main.ts", Sources: sources(t, "types")},
		load,
	)
	must(t, err)
	checkBindings(t, "types", tool)
}

// checkBindings compares a tool's bindings with a file of testdata, and has the validator accept their schemas.
func checkBindings(t *testing.T, name string, tool compiler.Tool) {
	t.Helper()
	var got bytes.Buffer
	for _, b := range tool.Bindings {
		fmt.Fprintf(
			&got,
			"%s exported=%t default=%t called=%t %q\n",
			b.Name,
			b.Exported,
			b.Default,
			b.Called,
			b.Description,
		)
		f := b.Function
		if f == nil {
			continue
		}
		fmt.Fprintf(&got, "\t%v whole=%t rest=%t %q\n", f.Parameters, f.Whole, f.Rest, f.Problem)
		fmt.Fprintf(&got, "\tin  %s\n\tout %s\n", f.Conversions, f.OutputSchema)
		for _, document := range []json.RawMessage{f.InputSchema, f.OutputSchema} {
			if _, err := schema.Compile(
				b.Name,
				document,
			); err != nil ||
				bytes.Contains(document, []byte(`"javascript":"`)) {
				t.Errorf("%s has the schema %s: %v", b.Name, document, err)
			}
		}
	}
	path := filepath.Join("testdata", name+".txt")
	if *update {
		must(t, os.WriteFile(path, got.Bytes(), 0o600))
	}
	want, err := os.ReadFile(path)
	must(t, err)
	if !bytes.Equal(got.Bytes(), want) {
		t.Errorf("the bindings differ from %s, which -update rewrites:\n%s", path, &got)
	}
}

// runner loads a tool, and calls each function. Of an error it keeps the place in the source.
const runner = `
const { SourceMap } = require("node:module");
const { main, maps } = require("./compiled.json");
import("./" + main).then(() => {
  const results = Object.entries(globalThis[Symbol.for("qilbee.bindings")]).map(([name, get]) => {
    try {
      return [name, typeof get() === "function" ? get()() : null];
    } catch (error) {
      const [, file, line, column] = /\/tool\/(.*):(\d+):(\d+)/.exec(error.stack);
      if (!maps[file]) return [name, error.message];
      const at = new SourceMap(maps[file]).findEntry(line - 1, column - 1);
      return [name, [at.originalSource, at.originalLine + 1, at.originalColumn + 1].join(":")];
    }
  });
  require("node:fs").writeFileSync(3, "{}\n" + JSON.stringify(Object.fromEntries(results)));
});`

// checkResults compiles and runs a tool, and compares what some of its functions return.
func (r *rig) checkResults(t *testing.T, request compiler.Request, want map[string]string) {
	t.Helper()
	tool := r.compile(t, request)
	compiled, err := json.Marshal(tool)
	must(t, err)
	program := r.Base
	program.Command, program.SourceDir = slices.Concat(program.Command, []string{"/tool/runner.cjs"}), "/tool"
	program.Sources = map[string]string{"runner.cjs": runner, "compiled.json": string(compiled)}
	maps.Copy(program.Sources, request.Sources)
	maps.Copy(program.Sources, tool.Files)
	result, err := r.load(program, 1<<20)
	must(t, err)
	var got map[string]json.RawMessage
	if err := json.Unmarshal(result.Output, &got); err != nil || result.Logs != "" {
		t.Fatalf("%v\n%s", result.Error, result.Logs)
	}
	for name, value := range want {
		if string(got[name]) != value {
			t.Errorf("%s gave %s, want %s", name, got[name], value)
		}
	}
}

func (r *rig) testModules(t *testing.T) {
	files := sources(t, "modules")
	files["main.ts"] = "\uFEFF" + strings.ReplaceAll(files["main.ts"], "\n", "\r\n")
	r.checkResults(t, compiler.Request{Main: "main.ts", Sources: files}, map[string]string{
		"all":     `["red",4,"inline",6,"typed",3,3,"/","late","HI",7]`,
		"fails":   `"main.ts:25:9"`,
		"default": `"default"`,
		"starred": `"star"`,
		"again":   "null",
		"Kind":    "",
	})
}

func (r *rig) testScript(t *testing.T) {
	const script = `#!/usr/bin/env node
const sloppy = () => { undeclared = 010; with ({ undeclared }) return [undeclared, "\033".length] }
function fails() { require("./other"); null.x }
class Symbol {}
exports.assigned = () => require("./other").value
if (require.main !== module) return
// The last line has no end.`
	files := map[string]string{"main.js": script, "other.js": "export const value = __filename.length > 0"}
	r.checkResults(t, compiler.Request{Main: "main.js", Sources: files}, map[string]string{
		"sloppy": "[8,1]", "fails": `"main.js:3:45"`, "assigned": "true",
	})
}

func (r *rig) testPackage(t *testing.T) {
	installed := t.TempDir()
	must(t, os.CopyFS(filepath.Join(installed, "node_modules", "geo"), os.DirFS("testdata/geo")))
	must(t, errors.Join(os.Chmod(installed, 0o755), os.Chmod(filepath.Dir(installed), 0o755)))
	const source = `import { Place } from "geo"; export function near(place: Place) {}`
	request := compiler.Request{Main: "a.mts", Sources: map[string]string{"a.mts": source}}
	request.Lock, request.Installed = "geo", installed
	checkBindings(t, "geo", r.compile(t, request))
}

func (r *rig) testMissingTypes(t *testing.T) {
	const outside, alias = `from "../shared/types", which is not found: put`, `"@/types", which is not found: paths in`
	want := map[string]string{
		"direct": "the type of parameter 1 needs what main.ts imports " + outside, "nested": outside, "based": outside,
		"contextual": outside, "handler": alias, "inline": alias, "passedOn": "lib.ts imports from " + alias,
		"packaged": "--with @geo/maps, or --with @types/geo__maps", "absent": `"./lib", where it is not found`,
		"documented": "doc.js imports from " + alias, "defined": "doc.js imports " + outside, "fine": "",
	}
	for _, b := range r.compile(t, compiler.Request{Main: "main.ts", Sources: sources(t, "missing")}).Bindings {
		text, isListed := want[b.Name]
		delete(want, b.Name)
		if !isListed {
			continue
		}
		if got := b.Function.Problem; !strings.Contains(got, text) || (got == "") != (text == "") {
			t.Errorf("%s has the problem %q, want %q", b.Name, got, text)
		}
	}
	if len(want) > 0 {
		t.Errorf("these were not found: %v", want)
	}
}

func (r *rig) testSyntax(t *testing.T) {
	for name, c := range map[string]struct{ source, want string }{
		"lib/a.ts": {"let a = 1;\nlet b: = 2;", "lib/a.ts:2:8: SyntaxError: Type expected.\nlet b: = 2;\n       ^"},
		"c.mjs":    {"let c: 1;", "c.mjs:1:8: SyntaxError: Type annotations can only be used in TypeScript files."},
		"b.js":     {"let a;\nlet a;", "b.js:2:5: SyntaxError: Identifier 'a' has already been declared\nlet a;\n    ^"},
	} {
		request := compiler.Request{Main: "main.js", Sources: map[string]string{"main.js": "", name: c.source}}
		_, err := r.Compile(t.Context(), request, r.load)
		if !errors.Is(err, contracts.InvalidSource) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func (r *rig) testCache(t *testing.T) {
	before := r.compiles.Load()
	var callers sync.WaitGroup
	for _, tenant := range []string{"a", "a", "a", "b", "b"} {
		callers.Go(func() {
			request := compiler.Request{Tenant: tenant, Main: "a.js", Sources: map[string]string{"a.js": "let a"}}
			if tool, err := r.Compile(t.Context(), request, r.load); err != nil || len(tool.Bindings) != 1 {
				t.Errorf("got %v, %v", tool.Bindings, err)
			}
		})
	}
	callers.Wait()
	if got := r.compiles.Load() - before; got != 2 {
		t.Errorf("two tenants took %d compiles", got)
	}
}
