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
	"github.com/qilbee-tools/platform/executor/sandbox/bwrap"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/executor/worker"
)

func ownRig(t *testing.T, config python.Config) *rig {
	return rigWith(t, builtin.Config{Python: config})
}

func rigWith(t *testing.T, config builtin.Config) *rig {
	t.Parallel()
	r := newRig(t, func() (*worker.Sandboxed, error) { return builtin.Python(t.Context(), config) })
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
	r := rigWith(t, builtin.Config{Bwrap: bwrap.Config{PoolBytes: 48 << 20}})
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
			Source:   "import slow\ndef run(): pass",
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
