package python_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/packages/packagestest"
	"github.com/qilbee-tools/platform/executor/python"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/executor/worker"
)

func ownRig(t *testing.T, config python.Config) *rig {
	t.Parallel()
	r := newRig(
		t, func() (*worker.Sandboxed, error) { return builtin.Python(t.Context(), builtin.Config{Python: config}) },
	)
	t.Cleanup(func() { r.python.Close() })
	return r
}

// templateOf makes a call, and returns the process from which its sandbox was forked.
func (r *rig) templateOf(tenant string) (pid int) {
	marker, ended := sandboxtest.NewMarker(), make(chan error)
	go func() {
		artifact := contracts.Manifest{
			Namespace: contracts.Namespace{Tenant: tenant},
			Tool:      "tool",
			Source:    function(marker.Raise() + ".wait()"),
		}
		artifact.Function, artifact.OutputSchema = "run", []byte(`{}`)
		_, err := r.python.Call(r.Context(), executor.Call{Artifact: artifact, Profile: r.profile, Input: []byte(`{}`)})
		ended <- err
	}()
	sandboxtest.Eventually(r, "the tool is running", marker.Raised)
	pid = marker.Processes()[0]
	for range 3 { // the tool, its supervisor, and the template
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		pid, _ = strconv.Atoi(regexp.MustCompile(`PPid:\s*(\d+)`).FindStringSubmatch(string(status))[1])
	}
	if marker.Lower(); <-ended != nil {
		r.Error("the call failed")
	}
	return pid
}

func gone(pid int) func() bool { return func() bool { return syscall.Kill(pid, 0) != nil } }

func TestATemplateServesOneTenantAndThePoolIsBounded(t *testing.T) {
	r := ownRig(t, python.Config{})
	first := r.templateOf("first")
	if r.templateOf("first") != first {
		t.Error("the template was not used again")
	}
	var last int
	for i := range 8 {
		if last = r.templateOf(fmt.Sprint("tenant", i)); last == first {
			t.Fatal("two tenants share a template")
		}
	}
	sandboxtest.Eventually(t, "the least used template has ended", gone(first))

	if err := syscall.Kill(last, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	sandboxtest.Eventually(t, "the killed template has ended", gone(last))
	replacement := r.templateOf("tenant7")
	r.python.Close()
	sandboxtest.Eventually(t, "closing has ended the rest", gone(replacement))
}

func TestACallInheritsNothingFromTheLast(t *testing.T) {
	r, seen := ownRig(t, python.Config{}), map[string]bool{}
	for range 6 {
		e := r.run(`
import json, random, sys
assert not hasattr(json, "mark") and not os.listdir("/tmp") and not os.access(__file__, os.W_OK) and "def run" in open(__file__).read()
json.mark = open("/tmp/mark", "w")
return random.random()`)
		if e.Result.Error != nil || seen[string(e.Result.Output)] {
			t.Fatalf("%+v", e.Result)
		}
		seen[string(e.Result.Output)] = true
	}
}

func TestOnlyListedPackagesThatShareNothingArePreloaded(t *testing.T) {
	// Each notes the process that imported it: 1 for the template, and 2 for a call.
	const inTemplate, inCall, source = `1`, `2`, "import %s as package\ndef run(): return package.PID"
	index := packagestest.NewIndex(t, packagestest.Package{Name: "unlisted", Version: "1"})
	r := ownRig(t, python.Config{Packages: index.Config(t)})
	for name, code := range map[string]string{
		"plain":     "",
		"threaded":  "import _thread, time\n_thread.start_new_thread(time.sleep, (600,))",
		"parent":    "if os.fork() == 0: os.execv('/bin/sleep', ['sleep', '600'])",
		"holder":    "held = open(__file__)",
		"generator": "import random\nown = random.Random()",
		"sharer":    "import contextlib, mmap\nwith contextlib.suppress(OSError): shared = mmap.mmap(-1, 64)",
		"failing":   "assert PID != 1",
	} {
		index.Add(packagestest.Package{
			Name:    name,
			Version: "1",
			Files:   map[string]string{name + "/__init__.py": "import os\nPID = os.getpid()\n" + code},
		})
		r.profile.Preload = []string{name}
		if name == "plain" {
			r.expectOutput(r.push(fmt.Sprintf(source, name), name).call(`{}`), inTemplate)
			r.expectOutput(r.push(fmt.Sprintf(source, name), name, "unlisted").call(`{}`), inCall)
		} else {
			r.expectOutput(r.push(fmt.Sprintf(source, name), name).call(`{}`), inCall)
		}
	}
}

func TestACancelDoesNotWaitForAStalledTemplate(t *testing.T) {
	marker := sandboxtest.NewMarker()
	index := packagestest.NewIndex(t, packagestest.Package{
		Name:    "slow",
		Version: "1",
		Files:   map[string]string{"slow/__init__.py": marker.Raise() + ".wait()"},
	})
	r := ownRig(t, python.Config{Packages: index.Config(t)})
	r.profile.Preload = []string{"slow"}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := r.python.Describe(ctx, executor.DescribeRequest{
			Tool:     "tool",
			Source:   "def run(): pass",
			Profile:  r.profile,
			Packages: []string{"slow"},
		})
		ended <- err
	}()
	sandboxtest.Eventually(t, "the template is importing", marker.Raised)
	if cancel(); !errors.Is(<-ended, context.Canceled) || !marker.Raised() {
		t.Error("it waited for the import")
	}
	r.python.Close()
	sandboxtest.Eventually(t, "closing has ended the import", func() bool { return !marker.Raised() })
}

func TestPreloadedNumpyIsSeededForEachCall(t *testing.T) {
	r, seen := withPyPI(t), map[string]bool{}
	r.profile.Preload = []string{"numpy"}
	tool := r.push(
		"import sys\nwarm = 'numpy.random' in sys.modules\nimport numpy\ndef run(): return warm and numpy.random.rand()",
		"numpy",
	)
	for range 4 {
		e := tool.call(`{}`)
		if output := string(e.Result.Output); e.Result.Error != nil || output == "false" || seen[output] {
			t.Fatalf("%+v", e.Result)
		}
		seen[string(e.Result.Output)] = true
	}
}
