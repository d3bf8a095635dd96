package developer

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func briefWith(modules contracts.Modules, traceback string) contracts.Brief {
	parent := contracts.Manifest{Tool: "f", Source: "def f(): old\n", Modules: modules}
	failure := contracts.Result{Error: &contracts.Failure{Traceback: traceback}}
	return contracts.Brief{
		Parent:  &contracts.Artifact{Manifest: parent},
		Failure: &contracts.FailedCall{Input: []byte(`{}`), Result: failure},
	}
}

func TestAReplyReplacesTheFilesThatItNames(t *testing.T) {
	files := editableOf(contracts.Development{Tool: "f"}, briefWith(contracts.Modules{"a.py": "", "lib/a.py": ""}, ""))
	const old, block = "def f(): old\n", "\n```python\nnew\n```\n"
	a, lib := contracts.Modules{"a.py": "new\n"}, contracts.Modules{"lib/a.py": "new\n"}
	for _, test := range []struct {
		reply, source string
		modules       contracts.Modules
	}{
		{"a.py" + block, old, a},
		{"### `lib/a.py`:\n" + block, old, lib},
		{"The fault is not in f.py. Here is ./a.py." + block, old, a},
		{"```python title=\"a.py\"\nnew\n```", old, a},
		{"```python:lib/a.py\nnew\n```", old, lib},
		{"```python\n# a.py\nnew\n```", old, contracts.Modules{"a.py": "# a.py\nnew\n"}},
		{"a.py" + block + "Use it so:\n```python\nf()\n```", old, a},
		{"a.py" + block + "```python\ndef f(): 2\n```", "def f(): 2\n", a},
		{"f.py" + block + "lib/a.py" + block, "new\n", lib},
		{"../a.py" + block, "new\n", nil},
	} {
		source, modules, found := files.candidateIn(test.reply)
		if !found || source != test.source || !maps.Equal(modules, test.modules) {
			t.Errorf("%q gave %q and %q", test.reply, source, modules)
		}
	}
}

func TestACommandsFileNeedsNoName(t *testing.T) {
	brief := briefWith(contracts.Modules{"a.py": ""}, "")
	brief.Options.Function = contracts.CommandFunction
	const reply = "a.py\n```python\nA = 1\n```\n```python\nprint(2)\n```"
	if source, _, _ := editableOf(contracts.Development{}, brief).candidateIn(reply); source != "print(2)\n" {
		t.Errorf("the source is %q", source)
	}
}

func TestThePromptHasRoomForTheModuleThatFailed(t *testing.T) {
	large := strings.Repeat("#", shownModuleBytes*2/3)
	modules := contracts.Modules{"a.py": large, "failed.py": large + "!", "small.py": "x"}
	d, brief := contracts.Development{Tool: "f"}, briefWith(modules, `  File "failed.py", line 1`)
	files := editableOf(d, brief)
	if shown := files.modules.Paths(); !slices.Equal(shown, []string{"failed.py", "small.py"}) {
		t.Errorf("the model is shown %q", shown)
	}
	if prompt := compose(d, brief, files, earlierAttempt{}); !strings.Contains(prompt.User, `cannot change: "a.py"`) {
		t.Error("the prompt does not name the module that it leaves out")
	}
	if _, changed, _ := files.candidateIn("a.py\n```python\nnew\n```"); changed != nil {
		t.Errorf("the model replaced a module that it never saw: %q", changed)
	}
}
