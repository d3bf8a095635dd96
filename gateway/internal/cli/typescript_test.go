package cli_test

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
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
}
