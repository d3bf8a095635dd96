package python_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

func (r *rig) describeAs(request executor.DescribeRequest) (executor.Description, error) {
	request.Tool, request.Profile = "tool", r.profile
	return r.python.Describe(r.Context(), request)
}

// pushAs is push for a request that says more than its source.
func (r *rig) pushAs(request executor.DescribeRequest) pushed {
	r.Helper()
	described, err := r.describeAs(request)
	if err != nil {
		r.Fatal(err)
	}
	return pushed{r, contracts.Manifest{
		Tool: "tool", Source: request.Source, Modules: request.Modules,
		Signature: described.Signature, Packages: described.Packages,
	}}
}

func (r *rig) pushCommand(source string) pushed {
	r.Helper()
	return r.pushAs(executor.DescribeRequest{Source: source, Function: contracts.CommandFunction})
}

func TestACommandRunsAsAProgram(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	tool := r.pushCommand(`"""Shouts."""
import atexit, ctypes, subprocess, sys, threading
if __name__ == "__main__":
    atexit.register(print, "bye", file=sys.stderr)
    threading.Timer(0.01, print, ["late"], {"file": sys.stderr}).start()
    print(sys.argv[1:], sys.stdin.read().upper())
    subprocess.run(["echo", "child"])
    subprocess.Popen(["sleep", "1000"])
    ctypes.CDLL(None).printf(b"from C")
    sys.exit(0)
`)
	if got := tool.artifact.Description; got != "Shouts." {
		t.Errorf("the description is %q", got)
	}
	r.expectOutput(tool.call(`{"args": ["a b", "é"], "stdin": "café"}`),
		`{"stdout":"['a b', 'é'] CAFÉ\nchild\nfrom C","stderr":"late\nbye\n"}`)
	r.expectOutput(tool.call(`{}`), `{"stdout":"[] \nchild\nfrom C","stderr":"late\nbye\n"}`)
	r.expectFailure(tool.call(`{"args": ["\u0000"]}`), contracts.FailInvalidInput, "NUL")
}

func TestACommandFails(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	tool := r.pushCommand("'Runs its input.'\nimport os, sys\nexec(input())")
	for _, test := range []struct {
		program string
		code    contracts.FailureCode
		says    string
	}{
		{"print('x ' * 9999, 'last', file=sys.stderr); sys.exit(3)", contracts.FailException, "x  last"},
		{"sys.exit('no such file')", contracts.FailException, "exit status 1: no such file"},
		{"os._exit(4)", contracts.FailException, "exit status 4"},
		{"1 / 0", contracts.FailException, "ZeroDivisionError"},
		{"os.kill(os.getpid(), 15)", contracts.FailException, "signal 15"},
		{"os.system('yes')", contracts.FailOutputLimit, ""},
		{"os.write(1, bytes([255]))", contracts.FailInvalidOutput, "not UTF-8"},
	} {
		r.expectFailure(tool.call(`{"stdin": "`+test.program+`"}`), test.code, test.says)
	}
}

func TestDescribingACommand(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	for source, want := range map[string]string{
		"'Never run.'\nraise SystemExit(1)":                                       "Never run.",
		"import argparse\nargparse.ArgumentParser(description='Hi').parse_args()": "usage: tool.py [-h]\n\nHi",
		"raise SystemExit('Usage: tool FILE')":                                    "Usage: tool FILE",
		"import sys\nopen(sys.argv[1])":                                           "",
	} {
		got := r.pushCommand(source).artifact.Description
		if !strings.HasPrefix(got, want) || (want == "" && got != "") {
			t.Errorf("%q is described as %q, want %q", source, got, want)
		}
	}
}

func TestListingPlainFunctions(t *testing.T) {
	t.Parallel()
	described, err := newRig(t, bestAvailable).describeAs(executor.DescribeRequest{ListTools: true, Source: `
from os.path import join
class Counted:
    def __init__(self, function): self.function = function
    def __call__(self, *args, **kwargs): return self.function(*args, **kwargs)
def logged(function): return lambda **kwargs: function(**kwargs)
@logged
def one(): pass
@Counted
async def two(): pass
again = one
def _private(): pass
def main(): pass
`})
	want := []contracts.SourceTool{{Name: "one", Function: "one"}, {Name: "two", Function: "two"}}
	if err != nil || !slices.Equal(described.Tools, want) {
		t.Errorf("got %v, %v", described.Tools, err)
	}
}
