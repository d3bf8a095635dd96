package e2e_test

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/packages/packagestest"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// twoPythons returns one from before 3.12, and one from since.
func twoPythons(t *testing.T) (older, newer string) {
	const installed = "../../.tools/other-python"
	if _, err := os.Stat(installed); err != nil && os.Getenv("CI") == "" {
		t.Skip("there is no second Python: run .scripts/install other-python")
	}
	older, newer = "/usr/bin/python3", filepath.Join(sandboxtest.CopyPython(t, installed), "bin", "python3")
	if exec.Command(older, "-c", "import imp").Run() != nil {
		return newer, older
	}
	return older, newer
}

func TestDevMovesItsToolsToAnotherPython(t *testing.T) {
	t.Parallel()
	older, newer := twoPythons(t)
	python := filepath.Join(t.TempDir(), "python")
	install := func(version string) {
		must(0, os.Symlink(version, python+".new"))
		must(0, os.Rename(python+".new", python))
	}
	index := packagestest.NewIndex(t,
		packagestest.Package{Name: "lib", Version: "1.0", Requires: []string{"shim; python_version >= '3.12'"}},
		packagestest.Package{Name: "shim", Version: "1.0"},
	)
	data, args := t.TempDir(), []string{"--python", python, "--index", index.URL, "--uv", packagestest.UV(t)}
	install(older)
	d := startDev(t, data, args...)
	const anything = `{"input": {}, "succeeds": true}`
	composite := func(children, body string) string {
		return "# /// script\n# [tool.qilbee]\n# calls = " + children + "\n# ///\nfrom qilbee import call\ndef run(): return " + body
	}
	qilbeetest.Ship(
		t, d.Client, "leaf", "import sys\ndef run(): return ['first', sys.version_info >= (3, 12)]", anything,
	)
	qilbeetest.Ship(
		t, d.Client, "locked",
		"# /// script\n# dependencies = ['lib']\n# ///\nimport lib\ndef run(): return lib.VERSION", anything,
	)
	qilbeetest.Ship(
		t, d.Client, "both", composite(`["leaf", "locked"]`, "call('leaf', {}) + [call('locked', {})]"), anything,
	)
	qilbeetest.Ship(
		t, d.Client, "leaf", "import sys\ndef run(): return ['second', sys.version_info >= (3, 12)]", anything,
	)
	// 3.12 dropped imp, and made sums of floats more exact.
	qilbeetest.Ship(t, d.Client, "legacy", "import imp\ndef run(): return imp.PY_SOURCE", anything)
	qilbeetest.Ship(
		t, d.Client, "total", "def run(): return sum([0.1, 0.2, 0.3])", `{"input": {}, "expected": 0.6000000000000001}`,
	)
	qilbeetest.Ship(t, d.Client, "bill", composite(`["total"]`, "call('total', {})"), anything)
	from := must(client.Collect(d.Profiles(t.Context())))[0].Name
	d.Stop(syscall.SIGTERM)

	install(newer)
	index.Add(packagestest.Package{Name: "lib", Version: "2.0"})
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	defer log.Close()
	server := must(pythonDev(t.Context(), io.MultiWriter(log, t.Output()), data, args...))
	t.Cleanup(func() { server.Stop(syscall.SIGTERM) })
	d = dev{server, must(client.New(server.Config))}
	awaitLine := func(text string) {
		sandboxtest.Eventually(
			t, "dev says "+text, func() bool { return strings.Contains(string(must(os.ReadFile(log.Name()))), text) },
		)
	}
	call := func(tool string) (string, error) {
		receipt, err := d.Call(t.Context(), client.NewID(), contracts.CallRequest{Tool: tool, Input: []byte(`{}`)})
		return string(receipt.Output), err
	}
	expect := func(tool, want string) {
		t.Helper()
		if got, err := call(tool); got != want {
			t.Errorf("%s gave %s (%v), want %s", tool, got, err, want)
		}
	}
	awaitLine("Tools moved: 3. Left behind: 3")
	awaitLine("Left behind: operator/default/legacy (invalid_source)")
	expect("both", `["first",true,"1.0"]`)
	expect("leaf", `["second",true]`)
	if _, err := call("total"); !errors.Is(err, contracts.NoExecutor) {
		t.Errorf("a tool that was left behind gave %v", err)
	}
	locked := must(d.Tool(t.Context(), "locked")).Release.Artifact
	if lock := must(d.Artifact(t.Context(), "locked", string(locked))).Packages.Lock; !strings.Contains(
		lock, "shim==1.0",
	) {
		t.Errorf("the new lock lacks what the new Python needs:\n%s", lock)
	}
	if err := decision.Verify(
		must(d.Export(t.Context(), must(d.Tool(t.Context(), "both")).Release.Decision)),
	); err != nil {
		t.Errorf("the composite's move does not verify: %v", err)
	}

	var again struct{ Tools []contracts.MoveOutcome }
	result := must(bin.Qilbee(t.Context(), d.Config, nil, "profile", "move", from, "default", "--json"))
	if must(0, json.Unmarshal(result.Stdout, &again)); result.Status != 1 || len(again.Tools) != 3 {
		t.Fatalf("another move gave %d: %s", result.Status, result.Stdout)
	}
	bill, total := again.Tools[0], again.Tools[2]
	if !strings.HasPrefix(bill.Reason, "its child total") || bill.Decision != total.Decision ||
		len(must(client.Collect(d.Evaluations(t.Context(), "total")))) != 2 {
		t.Errorf("the rejection of total was not the one reason for both: %+v", again.Tools)
	}

	holdout := must(d.CreateHoldout(t.Context(), []contracts.Case{{Input: []byte(`{}`), Succeeds: true}}))
	must(d.SetPolicy(t.Context(), "legacy", contracts.PolicySpec{Rule: contracts.RulePaired, Holdout: holdout.Digest}))
	_, err := d.Evaluate(
		t.Context(), "fix",
		contracts.EvaluationRequest{Tool: "legacy", Push: &contracts.PushRequest{Source: "def run(): return 1"}},
	)
	if !errors.Is(err, contracts.NoExecutor) || must(d.Policy(t.Context(), "legacy")).Attempts != 0 {
		t.Errorf("a comparison with a baseline that cannot run gave %v", err)
	}

	must(d.Rollback(t.Context(), "leaf", "back", contracts.RollbackRequest{}))
	expect("leaf", `["first",true]`)

	// This time under a running dev.
	install(older)
	awaitLine("Tools moved: 3. None was left behind.")
	expect("both", `["first",false,"1.0"]`)
	expect("bill", `0.6000000000000001`)
}
