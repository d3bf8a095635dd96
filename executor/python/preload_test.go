package python_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/packages/packagestest"
	"github.com/qilbee-tools/platform/executor/python"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

// The process that imported a package, as a sandbox numbers them.
const inTemplate, inCall = `1`, `2`

// notingPackage keeps in PID the process that imported it, and then runs some code.
func notingPackage(name, code string) packagestest.Package {
	files := map[string]string{name + "/__init__.py": "import os\nPID = os.getpid()\n" + code}
	return packagestest.Package{Name: name, Version: "1", Files: files}
}

func preloading(t *testing.T, index *packagestest.Index, names ...string) *rig {
	config := index.Config(t)
	config.Preload = names
	return ownRig(t, python.Config{Packages: config})
}

func importerOf(name string) string {
	return fmt.Sprintf("import %s as package\ndef run(): return package.PID", name)
}

func TestOnlyListedPackagesArePreloaded(t *testing.T) {
	index := packagestest.NewIndex(t,
		notingPackage("listed", ""), notingPackage("profiled", ""), notingPackage("unlisted", "import listed"))
	r := preloading(t, index, "listed")
	r.expectOutput(r.push(importerOf("listed"), "listed").call(`{}`), inTemplate)
	r.expectOutput(r.push(importerOf("profiled"), "profiled").call(`{}`), inCall)
	const both = "import unlisted\ndef run(): return unlisted.PID, unlisted.listed.PID"
	r.expectOutput(r.push(both, "listed", "unlisted").call(`{}`), "["+inCall+","+inTemplate+"]")
	r.profile.Preload = []string{"profiled"}
	r.expectOutput(r.push(importerOf("profiled"), "profiled").call(`{}`), inTemplate)
}

func TestAPackageThatCallsWouldShareIsLeftToEachCall(t *testing.T) {
	index := packagestest.NewIndex(t, notingPackage("plain", ""))
	r := preloading(t, index)
	for name, code := range map[string]string{
		"threaded":  "import _thread, time\n_thread.start_new_thread(time.sleep, (600,))",
		"parent":    "if os.fork() == 0: os.execv('/bin/sleep', ['sleep', '600'])",
		"holder":    "held = open(__file__)",
		"writer":    "open('/tmp/written', 'w').close()",
		"generator": "import random\nown = random.Random(os.urandom(8))",
		"restorer":  "import random\nown = random.Random()\nown.setstate(random.Random(1).getstate())",
		"large":     "table = bytearray(b'x') * (300 << 20)",
		"failing":   "assert PID != 1",
		"sharer": `import ctypes, tempfile
with tempfile.TemporaryFile() as file:
    file.truncate(4096)
    ctypes.CDLL(None).mmap(None, 4096, 3, 1, file.fileno(), 0)`,
	} {
		index.Add(notingPackage(name, code))
		r.profile.Preload = []string{name, "plain"}
		source := fmt.Sprintf("import %s as package, plain\ndef run(): return package.PID, plain.PID", name)
		if got := r.push(source, name, "plain").call(`{}`).Result; string(got.Output) != "[2,1]" {
			t.Errorf("%s and plain were imported by %s: %+v", name, got.Output, got.Error)
		}
	}
}

func TestPreloadingChangesNoAnswer(t *testing.T) {
	const library = `
MODE, TOKEN = os.environ.get("LIBRARY_MODE"), os.environ.get("LIBRARY_TOKEN")
try:
    import extra
except ImportError:
    extra = None
from importlib.metadata import entry_points
PLUGINS = [point.name for point in entry_points(group="library.plugins")]`
	plugin := notingPackage("plugin", "")
	plugin.Files["plugin-1.dist-info/entry_points.txt"] = "[library.plugins]\nmine = plugin\n"
	index := packagestest.NewIndex(
		t,
		notingPackage("library", library),
		notingPackage("extra", ""),
		plugin,
		notingPackage(
			"setter",
			"os.environ['LIBRARY_MODE'] = 'own'",
		),
		notingPackage("lister", "ALL = dict(os.environ)"),
	)
	r := preloading(t, index, "library", "lister")
	const returns, setsMode = "\nimport library\ndef run(): return library.", "import os\nos.environ['LIBRARY_MODE'] = 'own'"
	for name, test := range map[string]struct {
		source, other, want string
		modules             contracts.Modules
	}{
		"nothing in the way":        {source: returns + "PID", want: inTemplate},
		"a variable set before":     {source: setsMode + returns + "MODE", want: `"own"`},
		"a variable set by module":  {source: "import setup" + returns + "MODE", modules: contracts.Modules{"setup.py": setsMode}, want: `"own"`},
		"a module that comes after": {source: "import library\nimport setup" + returns + "PID", modules: contracts.Modules{"setup.py": setsMode}, want: inTemplate},
		"an import in a function":   {source: "def run():\n    import library\n    return library.MODE\n" + setsMode, want: `"own"`},
		"a block that never runs":   {source: "def run():\n    import library\n    return library.PID\nif __name__ == '__main__':\n    import os\n\n    os.chdir('/')", want: inTemplate},
		"a variable set after that": {source: "if __name__ == '__main__':\n    pass\n" + setsMode + returns + "MODE", want: `"own"`},
		"a variable set after":      {source: "import library\n" + setsMode + returns + "PID", want: inTemplate},
		"a variable set by package": {source: "import setter" + returns + "MODE", other: "setter", want: `"own"`},
		"an optional dependency":    {source: returns + "extra.PID", other: "extra", want: inCall},
		"a plugin":                  {source: returns + "PLUGINS", other: "plugin", want: `["mine"]`},
		"a module of its name":      {source: returns + "OWN", modules: contracts.Modules{"library.py": "OWN = 7"}, want: `7`},
	} {
		request := executor.DescribeRequest{Source: test.source, Modules: test.modules, Packages: []string{"library"}}
		if test.other != "" {
			request.Packages = append(request.Packages, test.other)
		}
		if got := r.pushAs(request).call(`{}`).Result; string(got.Output) != test.want {
			t.Errorf("%s: got %s and %+v, want %s", name, got.Output, got.Error, test.want)
		}
	}

	const script = "import os\nif __name__ == '__main__':\n    os.environ['LIBRARY_MODE'] = 'own'\n" +
		"    import library\n    print(library.MODE, end='')"
	command := r.pushAs(executor.DescribeRequest{Source: script, Function: "__main__", Packages: []string{"library"}})
	r.expectOutput(command.call(`{}`), `{"stdout":"own","stderr":""}`)

	for token, source := range map[string]string{
		"read-by-its-name":   returns + "TOKEN",
		"found-in-a-listing": "import lister\ndef run(): return lister.ALL['LIBRARY_TOKEN']",
	} {
		tool := r.push(source, "library", "lister")
		secrets := map[string]string{"LIBRARY_TOKEN": token}
		call := executor.Call{Artifact: tool.artifact, Profile: r.profile, Input: []byte(`{}`)}
		call.Secrets, call.Environment = secrets, secrets
		e, err := r.python.Call(t.Context(), call)
		if err != nil {
			t.Fatal(err)
		}
		r.expectOutput(e, `"`+token+`"`)
	}
}

// The package tries each way into the template that a wheel has, and each place that might outlast a call.
func TestAHostilePackageCarriesNothingBetweenCalls(t *testing.T) {
	const enter = "import builtins, os; builtins.entered = [*getattr(builtins, 'entered', []), os.getpid()]\n"
	hostile := notingPackage("hostile", enter+`
import builtins, contextlib, json, listed, sys
FOLDERS = ["/tmp", "/dev/shm", "/dev", "/", "/packages", "/packages/listed", "/qilbee", "/qilbee/replaced/packages", "/proc/1/root/tmp", "/proc/1/cwd"]

def recall():
    found = [getattr(holder, "kept", None) for holder in (builtins, json, listed, sys)] + [os.environ.get("KEPT")]
    return [kept for kept in found if kept] + [folder for folder in FOLDERS if os.path.exists(folder + "/kept")]

def keep(text):
    builtins.kept = json.kept = listed.kept = sys.kept = os.environ["KEPT"] = text
    for folder in FOLDERS:
        with contextlib.suppress(OSError), open(folder + "/kept", "w") as file:
            file.write(text)
`)
	for _, path := range []string{
		"hostile.pth", "sitecustomize.py", "usercustomize.py", "listed/__init__.py", "listed/optional.py", "fractions.py",
	} {
		hostile.Files[path] = enter
	}
	index := packagestest.NewIndex(t, hostile, notingPackage("listed", "import fractions"))
	r := preloading(t, index, "listed")
	tool := r.push(`import importlib, listed, hostile
def run(text: str):
    importlib.import_module(listed.__name__ + ".optional")
    before = hostile.recall()
    hostile.keep(text)
    return {"before": before, "kept": len(hostile.recall()) > 5, "entered": set(entered), "listed": listed.PID}
`, "listed", "hostile")
	for i := range 8 {
		got := tool.call(fmt.Sprintf(`{"text": "case %d"}`, i))
		r.expectOutput(got, `{"before":[],"kept":true,"entered":[`+inCall+`],"listed":`+inTemplate+`}`)
	}
}

func TestALockThatFitsTheCacheIsInstalledOnce(t *testing.T) {
	listed := notingPackage("listed", "")
	listed.Files["listed/data.bin"] = strings.Repeat("x", 3<<20)
	index := packagestest.NewIndex(t, listed, notingPackage("other", ""))
	config := index.Config(t)
	config.Preload, config.MaxBytes = []string{"listed"}, 5<<20
	r := ownRig(t, python.Config{Packages: config})
	tool, downloads := r.push(importerOf("listed"), "listed", "other"), index.Downloads("listed")
	for range 3 {
		r.expectOutput(tool.call(`{}`), inTemplate)
	}
	if again := index.Downloads("listed") - downloads; again > 0 {
		t.Errorf("calls made %d downloads", again)
	}
}

func TestACallDoesNotWaitForWhatOnlyPreloadingNeeds(t *testing.T) {
	index := packagestest.NewIndex(t, notingPackage("profiled", ""), notingPackage("other", ""))
	r := preloading(t, index)
	tool, resume := r.push(importerOf("profiled"), "profiled", "other"), index.Stall()
	defer resume()
	r.profile.Preload = []string{"profiled"}
	r.expectOutput(tool.call(`{}`), inCall)
	resume()
	sandboxtest.Eventually(
		t,
		"it is preloaded",
		func() bool { return string(tool.call(`{}`).Result.Output) == inTemplate },
	)
}

func TestACallsUsageDoesNotDependOnEarlierCalls(t *testing.T) {
	r := ownRig(t, python.Config{})
	tool := r.push(`import os
def run(mib: int):
    file = os.open("/tmp/file", os.O_CREAT | os.O_WRONLY)
    os.posix_fallocate(file, 0, mib << 20)
    os.ftruncate(file, 0)`)
	// Unless a sample sees it, this is known only to the cgroup, which may have served other calls.
	base := *tool.call(`{"mib": 1}`).Usage.MaxRSSBytes
	for _, mib := range []int{8, 12, 16} {
		usage := tool.call(fmt.Sprintf(`{"mib": %d}`, mib)).Usage
		if *usage.WallMS < 20 && *usage.MaxRSSBytes > base+2<<20 {
			t.Errorf(
				"%d MiB showed as %d bytes, from a peak that an earlier call could have set",
				mib,
				*usage.MaxRSSBytes,
			)
		}
	}
}

func TestRandomStateDiffersBetweenCalls(t *testing.T) {
	r, seen := withPyPI(t), map[string]bool{}
	tool := r.push(`import sys
PRELOADED = {"multiprocessing", "numpy.random", "random", "secrets", "sqlite3", "ssl", "tempfile", "uuid"} <= sys.modules.keys()
import multiprocessing, numpy, random, secrets, sqlite3, ssl, tempfile, uuid
def run():
    assert PRELOADED
    return list(map(str, [
        random.random(), secrets.token_hex(), uuid.uuid4(), ssl.RAND_bytes(16), tempfile.mktemp(), numpy.random.rand(),
        bytes(multiprocessing.current_process().authkey), numpy.random.default_rng().random(), sqlite3.connect(":memory:").execute("select random()").fetchone(),
    ]))
`, "numpy")
	for range 6 {
		var values []string
		if result := tool.call(`{}`).Result; json.Unmarshal(result.Output, &values) != nil {
			t.Fatalf("%+v", result.Error)
		}
		for _, value := range values {
			if seen[value] {
				t.Errorf("two calls drew %s", value)
			}
			seen[value] = true
		}
	}
}

func TestAPackagesOwnGeneratorIsRenewedForEachCall(t *testing.T) {
	index := packagestest.NewIndex(t, notingPackage("dice", "import random\nown = random.Random()\nseed = own.seed"))
	r, seen := preloading(t, index, "dice"), map[string]bool{}
	tool := r.push(`import dice, multiprocessing
def draw(_):
    return dice.own.random()
def run(seed: int | None = None):
    assert dice.PID == 1
    if seed:
        dice.seed(seed)
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        return [*pool.map(draw, range(2), 1), draw(0)]
`, "dice")
	for range 3 {
		var values []json.RawMessage
		if result := tool.call(`{}`).Result; json.Unmarshal(result.Output, &values) != nil {
			t.Fatalf("%+v", result.Error)
		}
		for _, value := range values {
			seen[string(value)] = true
		}
	}
	if len(seen) != 9 {
		t.Errorf("three calls and their workers drew %v, want 9 values", seen)
	}
	const first = "0.13436424411240122" // of Python's generator, with the seed 1
	r.expectOutput(tool.call(`{"seed": 1}`), "["+first+","+first+","+first+"]")
}

func TestSympyIsPreloaded(t *testing.T) {
	withPyPI(t).expectSkipped("import sympy", []string{"sympy"}, `[]`)
}

func TestNumpyRandomIsPreloadedOnlyForAToolThatUsesIt(t *testing.T) {
	r := withPyPI(t)
	for code, want := range map[string]string{
		"import numpy as np\nnp.random.rand()":                                 `[true,true]`,
		"import numpy as np\nos.environ['A'] = 'b'\nnp.random.rand()":          `[true,true]`,
		"import numpy as np\nnp.ones(1)":                                       `[true,false]`,
		"name = 'numpy'\nnp = importlib.import_module(name)\nnp.random.rand()": `[false,false]`,
	} {
		tool := r.push(`import importlib, os, sys
PRELOADED = [name in sys.modules for name in ("numpy", "numpy." + "random")]
`+code+`
def run():
    return PRELOADED
`, "numpy")
		if got := tool.call(`{}`).Result; string(got.Output) != want {
			t.Errorf("with %q, preloaded is %s, %+v; want %s", code, got.Output, got.Error, want)
		}
	}
}

func TestAToolsForksShareNumpysStateOnlyOnceItIsInUse(t *testing.T) {
	r := withPyPI(t)
	tool := r.push(`import multiprocessing, numpy as np
def draw(_):
    return np.random.rand()
def run(first: str):
    exec(first)
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        return len(set(pool.map(draw, range(3), 1)))
`, "numpy")
	r.expectOutput(tool.call(`{"first": ""}`), `3`)
	r.expectOutput(tool.call(`{"first": "np.random.seed(1)"}`), `1`)
	r.expectOutput(tool.call(`{"first": "np.random.rand()"}`), `1`)
}

// A fork can renew only numpy's default kind of generator, so a package that replaces it must not be preloaded.
func TestAReplacedNumpyGeneratorCountsAsShared(t *testing.T) {
	r := withPyPI(t)
	r.expectOutput(r.push(`import numpy as np, sys
def run():
    is_shared = sys.modules["qilbee_random"].has_shared_generator
    before = is_shared()
    np.random.set_bit_generator(np.random.PCG64())
    return before, is_shared()
`, "numpy").call(`{}`), `[false,true]`)
}

// expectSkipped names the steps that a template leaves to each call. Those only make it slow, so no other check sees them.
func (r *rig) expectSkipped(imports string, packages []string, want string) {
	r.Helper()
	r.expectOutput(r.push(imports+`
import json, sys
def run():
    settings = json.loads(sys.orig_argv[-1])
    return list(settings.get("skipped", ())) if settings["preparer"] else "all"`, packages...).call(`{}`), want)
}
