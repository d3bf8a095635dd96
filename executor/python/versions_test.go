package python_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

var interpreter = flag.String("python", "", "the interpreter to test, in place of the system's")

// languageTests are those of the harness whose results can depend on the version of Python.
var languageTests = []string{
	"Calling",
	"Failures",
	"Traceback",
	"Printing",
	"Profile",
	"Describe",
	"Arguments",
	"EveryKindOfParameter",
	"Rich",
	"InputAndOutput",
	"FileArguments",
	"LiteralDoctests",
	"SourceIsChecked",
	"Hints",
	"AProcessPool",
	"Modules",
	"OrdinaryLinux",
	"ResultsBecomeFiles",
	"StoredFiles",
	"DataFiles",
	"AFixedClock",
}

func TestOldestAndNewestPython(t *testing.T) {
	if *interpreter != "" {
		t.Skip("one interpreter was chosen")
	}
	for _, version := range []string{"3.10", "3.14"} {
		t.Run(version, func(t *testing.T) {
			installed := "../../.tools/python-" + version
			if _, err := os.Stat(installed); err != nil && os.Getenv("CI") == "" {
				t.Skipf("there is no Python %s: run .scripts/install other-python", version)
			}
			t.Parallel()
			cmd := exec.CommandContext(
				t.Context(), os.Args[0], "-test.v", "-test.run=^Test("+strings.Join(languageTests, "|")+")",
				"-python="+filepath.Join(sandboxtest.CopyPython(t, installed), "bin", "python3"),
			)
			output, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			for _, name := range languageTests {
				if !strings.Contains(string(output), "--- PASS: Test"+name) {
					t.Errorf("no test named Test%s… ran", name)
				}
			}
		})
	}
}

func TestAProcessPoolIsLikeItsTool(t *testing.T) {
	r := newRig(t, bestAvailable)
	r.profile.HashSeed = 7
	for _, pool := range []string{"multiprocessing.Pool(1)", "concurrent.futures.ProcessPoolExecutor(1)"} {
		r.expectOutput(r.start(t.Context(), `import concurrent.futures, multiprocessing
state = []
def look(text): return hash(text), state
def run():
    state.append(1)
    with `+pool+` as pool: return list(pool.map(look, ["a"])) == [look("a")]`, `{}`), `true`)
	}
	// The default leaves a tool its own choice.
	r.expectOutput(
		r.run("import multiprocessing as m\nm.set_start_method('spawn')\nreturn m.get_start_method()"), `"spawn"`,
	)
}

func TestHintsMayNameWhatIsOnlyForTypeCheckers(t *testing.T) {
	r := newRig(t, bestAvailable)
	prefixes := []string{"from __future__ import annotations\n"}
	if string(r.run("return sys.version_info >= (3, 14)").Result.Output) == "true" {
		prefixes = append(prefixes, "") // where annotations are deferred anyway
	}
	const source = `import dataclasses, datetime, functools, typing
if typing.TYPE_CHECKING:
    import absent
    from absent import Frame
    from decimal import Decimal
@dataclasses.dataclass
class Line:
    day: datetime.date
    frame: Frame
class Event(typing.TypedDict):
    day: datetime.date
    frame: Frame
class Point(typing.NamedTuple):
    day: datetime.date
    frame: Frame
def plain(n: int) -> Frame:
    """
    >>> plain(1)
    2
    """
    return n + 1
@functools.cache
def wrapped(n: absent.Count, /) -> Frame: return n + 1
def rich(line: Line, event: Event, point: Point, price: Decimal, maybe: Frame | datetime.time, day: datetime.date) -> Line:
    return Line(day, [line.day.year, event["day"].year, point.day.year, type(price).__name__, maybe])
def variadic(*frames: Frame): pass
`
	const dated = `{"day": "2020-01-02", "frame": 0}`
	for _, prefix := range prefixes {
		for function, test := range map[string]struct{ input, want string }{
			"plain": {`{"n": 1}`, `2`}, "wrapped": {`{"n": 1}`, `2`},
			"rich": {
				`{"line": ` + dated + `, "event": ` + dated + `, "point": ` + dated + `, "price": "1.5", "maybe": 3, "day": "2021-01-02"}`,
				`{"day":"2021-01-02","frame":[2020,2020,2020,"Decimal",3]}`,
			},
		} {
			r.expectOutput(r.start(t.Context(), prefix+source+"run = "+function, test.input), test.want)
			got, err := r.describe(prefix+source, function)
			want, _ := r.describe(prefixes[0]+source, function)
			if err != nil || string(got.InputSchema) != string(want.InputSchema) ||
				string(
					got.OutputSchema,
				) != string(
					want.OutputSchema,
				) || (function == "plain" && len(got.Examples) != 1) {
				t.Errorf(
					"%s with %q: got %s and %d examples, %v", function, prefix, got.Signature, len(got.Examples), err,
				)
			}
		}
		_, err := r.describe(prefix+source, "variadic")
		if err == nil || !strings.Contains(err.Error(), "take a list instead") {
			t.Errorf("variadic with %q: %v", prefix, err)
		}
	}
}
