package python_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/worker"
)

// callFiles calls the function run of a tool that has several files.
func (r *rig) callFiles(file, source string, modules contracts.Modules) executor.Execution {
	r.Helper()
	artifact := contracts.Manifest{Tool: "tool", File: file, Source: source, Modules: modules}
	artifact.Function, artifact.OutputSchema = "run", []byte(`{}`)
	e, err := r.python.Call(r.Context(), executor.Call{Artifact: artifact, Profile: r.profile, Input: []byte(`{}`)})
	if err != nil {
		r.Fatal(err)
	}
	return e
}

// cold has the rig start each call's interpreter, as under an isolation that cannot fork.
func (r *rig) cold() {
	r.python = &worker.Sandboxed{
		Language:  r.python.Language,
		Isolation: struct{ sandbox.Isolation }{r.python.Isolation},
	}
}

func TestModulesImportAsOnTheAuthorsMachine(t *testing.T) {
	for name, test := range map[string]struct {
		file, source string
		modules      contracts.Modules
		want         string
	}{
		"packages": {"app.py", "import helpers, lib.text, space.deep.one\ndef run(): return helpers.X, lib.text.Y, space.deep.one.Z", contracts.Modules{
			"helpers.py": "# coding: latin-1\nX = 'é'", "lib/__init__.py": "A = 1", "lib/text.py": "from . import A\nfrom .sub.b import B\nY = A + B",
			"lib/sub/b.py": "from .. import A\nB = A + 1", "space/deep/one.py": "Z = __name__",
		}, `["é",3,"space.deep.one"]`},
		"the main file by its name": {"app.py", "state = []\nimport helpers\ndef run(): return state, helpers.app.run is run", contracts.Modules{
			"helpers.py": "import app\nfrom app import state\nstate.append(1)",
		}, `[[1],true]`},
		"named like a standard module": {"calendar.py", "import os, sys\nsys.path.insert(0, os.path.dirname(__file__))\nimport calendar, helpers\ndef run(): return calendar.isleap(2024)", contracts.Modules{
			"helpers.py": "import http.cookiejar",
		}, `true`},
		"named like an absent package": {"ujson.py", "try: import ujson\nexcept ImportError: ujson = None\ndef run(): return ujson", nil, `null`},
		"siblings named like standard modules": {"app.py", `import os, sys
sys.path.insert(0, os.path.dirname(__file__))
import json, types, email.mine, template, helpers
from queue import WHOSE
async def run():
    import http.client, concurrent.futures.thread
    return json.WHOSE, types.WHOSE, email.mine.WHOSE, template.WHOSE, WHOSE, helpers.json is json`, contracts.Modules{
			"json.py": "WHOSE = 1", "types.py": "WHOSE = 2", "email/__init__.py": "", "email/mine.py": "from .other import WHOSE", "email/other.py": "WHOSE = 3",
			"template.py": "WHOSE = 4", "queue.py": "WHOSE = 5", "helpers.py": "import json", "asyncio.py": "1 / 0",
		}, `[1,2,3,4,5,true]`},
		"relative to the main file": {"app.py", "state = []\nfrom . import VERSION, helpers\nfrom .lib.a import A\ndef run(): return state, VERSION, A", contracts.Modules{
			"__init__.py": "VERSION = 2", "helpers.py": "from .app import state\nstate.append(1)\nB = 3", "lib/a.py": "from ..helpers import B as A",
		}, `[[1],2,3]`},
		"relative, in a spawned child": {"__init__.py", `import multiprocessing
from .helpers import f
def own(): return f()
def run():
    with multiprocessing.get_context("spawn").Pool(1) as pool: return pool.apply(own), pool.apply(f)`, contracts.Modules{
			"helpers.py": "def f(): return 1",
		}, `[1,1]`},
		"on disk": {"my tool.v2.py", "import inspect, os, helpers\ndef run(): return __file__, inspect.getsource(helpers.f), os.access(__file__, os.W_OK)", contracts.Modules{
			"helpers.py": "def f(): pass\n",
		}, `["/tool/my tool.v2.py","def f(): pass\n",false]`},
		"in a spawned child": {"app.py", `import multiprocessing, helpers
def own(): return helpers.f()
def run():
    with multiprocessing.get_context("spawn").Pool(1) as pool: return pool.apply(own), pool.apply(helpers.f)`, contracts.Modules{
			"helpers.py": "def f():\n    import app\n    return app.own.__name__",
		}, `["own","own"]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, bestAvailable)
			r.expectOutput(r.callFiles(test.file, test.source, test.modules), test.want)
			r.cold()
			r.expectOutput(r.callFiles(test.file, test.source, test.modules), test.want)
		})
	}
}

func TestModulesHaveShortNamesInTracebacks(t *testing.T) {
	t.Parallel()
	modules := contracts.Modules{"lib/text.py": "\n{}['k']"}
	got := newRig(t, bestAvailable).callFiles("app.py", "def run():\n    import lib.text", modules).Result.Error
	if got == nil || strings.Count(got.Traceback, "File ") != 2 ||
		!strings.Contains(got.Traceback, `File "app.py", line 2`) ||
		!strings.Contains(got.Traceback, "File \"lib/text.py\", line 2, in <module>\n    {}['k']") {
		t.Errorf("got %+v", got)
	}
}

func TestModulesAreCheckedAtPush(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	request := executor.DescribeRequest{Tool: "tool", File: "app.py", Profile: r.profile}
	request.Source = "import lib.a\ndef run():\n    import helper, broken"
	request.Modules = contracts.Modules{
		"broken.py": "\ndef (", "lib/b.py": "import qilbee\nqilbee.call('other')",
		"lib/a.py": "from . import b\nfrom .b import qilbee\ndef f():\n    import yaml\n    from .c import x",
	}
	_, err := r.python.Describe(t.Context(), request)
	if !errors.Is(err, contracts.InvalidSource) || strings.Count(err.Error(), "\n") != 4 {
		t.Fatalf("got %v", err)
	}
	for _, part := range []string{
		"app.py cannot be loaded: line 3 imports helper, ", "put it beside the tool's file", "broken.py is not valid Python",
		"line 4 of lib/a.py imports yaml", "line 5 of lib/a.py imports .c", "line 2 of lib/b.py calls the tool 'other'",
	} {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%v\ndoes not say %q", err, part)
		}
	}

	request.Source, request.Modules = "import pathlib\n(pathlib.Path(__file__).parent / 'icon.png').read_bytes()", nil
	_, err = r.python.Describe(t.Context(), request)
	if err == nil || !strings.Contains(err.Error(), `files = ["icon.png"]`) {
		t.Errorf("a data file gave %v", err)
	}

	request.Source, request.Modules = "'Does it.'\nif __name__ == '__main__':\n    import yaml", nil
	request.Function = contracts.CommandFunction
	if _, err := r.python.Describe(t.Context(), request); err == nil || !strings.Contains(err.Error(), "pyyaml") {
		t.Errorf("a command's main block gave %v", err)
	}
}
