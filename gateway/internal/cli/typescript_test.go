package cli_test

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/qilbee-tools/platform/executor/npm/npmtest"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/internal/cli"
	"github.com/qilbee-tools/platform/refserver/developer/modeltest"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

const initialTool = `import { upper } from "./lib/text.js";

export function initial(names: string[], at: number): string {
  if (at < 0) throw new RangeError("at is negative");
  return upper(names[at][0]);
}
`

const greetTool = `# /// script
# [tool.qilbee]
# calls = ["initial"]
# ///
import qilbee

def greet(name: str) -> str:
    return "Dear " + qilbee.call("initial", {"names": [name], "at": 0})
`

func TestATypeScriptToolIsShippedRepairedAndDeveloped(t *testing.T) {
	r := startRig(t, qilbeetest.Options{Node: true})
	exits(t, 0, "profile create patient --language node --time 2m --default")
	write(t, "tools/initial.ts", initialTool)
	write(t, "tools/lib/text.ts", "export const upper = (text: string): string => text.toUpperCase();\n")
	write(t, "tools/initial.cases.jsonl", `{"input": {"names": ["ada"], "at": 0}, "expected": "A"}`)
	write(t, "tools/greet.py", greetTool)
	write(t, "tools/greet.cases.jsonl", `{"input": {"name": "ada"}, "expected": "Dear A"}`)
	for _, notATool := range []string{"page.js", "initial.test.ts", "node_modules/a/index.js"} {
		write(t, "tools/"+notATool, "not a tool")
	}
	exits(t, 0, "ship tools").says("sending 1 module with tools/initial.ts: lib/text.ts")
	exits(t, 0, `call greet {"name":"bo"}`).says("Dear B")
	exits(t, 0, `call initial {"names":["cy"],"at":0}`).says(`"C"`)

	exits(t, 1, `call initial {"names":[],"at":-1}`)
	exits(t, 1, `call initial {"names":[],"at":0} --id empty`)
	var shown printed
	sandboxtest.Eventually(t, "both failures are grouped", func() bool {
		shown = exits(t, 0, "failures initial")
		return strings.Contains(shown.stdout, "2 failed calls")
	})
	bugs, raised, _ := strings.Cut(shown.stdout, "Raised on purpose:")
	printed{t: t, stdout: bugs}.says("TypeError at initial.ts:5 in initial")
	printed{t: t, stdout: raised}.says("RangeError at initial.ts:4 in initial")

	model := r.startModel()
	reply := func(source string) modeltest.Turn { return modeltest.Turn{Text: "```ts\n" + source + "```"} }
	repaired := strings.Replace(initialTool, "names[at][0]", `names[at]?.[0] ?? ""`, 1)
	model.Add(reply(repaired))
	exits(t, 0, `repair initial --from empty --expect "" --ship`).says("+++ initial.ts", "release 2")
	printed{t: t, stdout: model.Requests()[0].Prompt}.says("initial.ts\n```typescript\n", "lib/text.ts\n")
	exits(t, 0, "pull pulled")
	expectFile(t, "pulled/initial.ts", repaired)

	write(t, "tools/initial.ts", strings.Replace(repaired, "upper(", `at > 0 || names[0] == "cy" ? "?" : upper(`, 1))
	exits(t, 1, "ship tools/initial.ts").says("1 changed", `"cy"`)

	write(t, "cases.jsonl", `{"input": {"n": 2}, "expected": 4}`)
	model.Add(reply("export const doubleIt = (n: number): number => 2 * n;\n"))
	exits(t, 0, "develop double-it Double --cases cases.jsonl --language typescript").says("+++ double-it.ts")
	exits(t, 2, "develop initial Port --language python").says("is written in TypeScript")

	checkALockIsKept(t)
	checkAProposalStaysTypeScript(t)
}

// checkALockIsKept promotes and moves a tool after a newer version of its package has come out.
func checkALockIsKept(t *testing.T) {
	registry := npmtest.NewRegistry(t, npmtest.Package{Name: "@acme/text", Version: "1.0.0"})
	t.Setenv("npm_config_@acme:registry", registry.URL)
	t.Setenv("npm_config_"+strings.TrimPrefix(registry.URL, "http:")+"/:_authToken", npmtest.Token)
	t.Setenv("npm_config_noproxy", "127.0.0.1")
	const source = `import { version } from "@acme/text"; export const locked = (): string => version;`
	write(t, "app/package.json", `{"dependencies": {"@acme/text": "^1"}}`)
	write(t, "app/locked.ts", source)
	write(t, "app/locked.cases.jsonl", `{"input": {}, "expected": "1.0.0"}`)
	exits(t, 0, "profile create old --language node --time 90s")
	exits(t, 0, "ship app/locked.ts --profile old")
	write(t, "app/index.ts", `export * from "./locked";`)
	write(t, "app/types.ts", "export interface Unused { f(): void }")
	exits(t, 0, "ship app --dry-run")

	registry.Add(npmtest.Package{Name: "@acme/text", Version: "1.1.0"})
	exits(t, 0, "profile move old patient").says("locked")
	exits(t, 0, "promote locked --to live")
	exits(t, 0, "call locked {} --scope live").says(`"1.0.0"`)
}

// checkAProposalStaysTypeScript names no file, as an agent need not.
func checkAProposalStaysTypeScript(t *testing.T) {
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	go cli.Run(t.Context(), []string{"mcp", "--author"}, serverIn, serverOut, io.Discard)
	agent := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil)
	session, err := agent.Connect(t.Context(), &sdk.IOTransport{Reader: clientIn, Writer: clientOut}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	arguments := json.RawMessage(`{"name": "locked", "source": "export const locked = (): string => '1.0.0';",
		"no_inherit": true, "cases": [{"input": {}, "expected": "1.0.0"}]}`)
	result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "propose_tool", Arguments: arguments})
	if err != nil {
		t.Fatal(err)
	}
	// The proposal may still be under way when the answer comes, but its source has been loaded.
	if result.IsError {
		t.Errorf("the proposal failed: %s", result.Content[0].(*sdk.TextContent).Text)
	}
}
