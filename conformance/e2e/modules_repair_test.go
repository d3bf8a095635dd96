package e2e_test

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/refserver/developer/modeltest"
)

func TestARepairChangesTheModuleAtFault(t *testing.T) {
	t.Parallel()
	const fixed = "def ratio(a, b):\n    return a / max(b, 1)"
	model := modeltest.Start(t, modeltest.Turn{Text: "**maths.py**\n```python\n" + fixed + "\n```\n"})
	term := devWith(t, []string{"ANTHROPIC_API_KEY=the-key", "ANTHROPIC_BASE_URL=" + model.AnthropicURL})
	dir := t.TempDir()
	writeFile(t, dir, "maths.py", "def ratio(a, b):\n    return a / b\n")
	writeFile(t, dir, "units.py", "PERCENT = 100\n")
	writeFile(t, dir, "share.cases.jsonl", `{"input": {"a": 1, "b": 2}, "expected": 50}`)
	const source = "import maths, units\ndef share(a: int, b: int):\n    return maths.ratio(a, b) * units.PERCENT\n"
	term.run(0, "ship", writeFile(t, dir, "share.py", source))
	term.run(1, "call", "share", `{"a": 0, "b": 0}`, "--id", "zero")
	term.expectPrinted(`File "maths.py", line 2, in ratio`, "return a / b")

	term.run(0, "repair", "share", "--from", "zero", "--ship")
	term.expectPrinted("+++ maths.py", "+    return a / max(b, 1)", "share is at release 2")
	if prompt := model.Requests()[0].Prompt; !strings.Contains(prompt, "maths.py\n```python\ndef ratio") {
		t.Errorf("the model was asked:\n%s", prompt)
	}
	if got := term.run(0, "call", "share", `{"a": 3, "b": 0}`); got != "300.0" {
		t.Errorf("the repaired tool answers %s", got)
	}
	if diff := term.run(0, "diff", "share", "1", "2"); strings.Count(diff, "+++ ") != 1 {
		t.Errorf("the diff has more than the module:\n%s", diff)
	}
	term.run(0, "show", "share")
	term.expectPrinted("module:      units.py")
}
