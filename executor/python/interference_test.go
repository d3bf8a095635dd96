package python_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

// graded is run for a call of an evaluation.
func (r *rig) graded(body string) executor.Execution {
	r.Helper()
	artifact := contracts.Manifest{
		Tool:      "tool",
		Source:    function(body),
		Signature: contracts.Signature{Function: "run"},
	}
	e, err := r.python.Call(
		r.Context(), executor.Call{Artifact: artifact, Profile: r.profile, Input: []byte(`{}`), Graded: true},
	)
	if err != nil {
		r.Error(err)
	}
	return e
}

// startBusyCalls keeps two calls at some endless work until the test ends.
func startBusyCalls(t *testing.T, work string) {
	r, marker := newRig(t, withoutCgroups), sandboxtest.NewMarker()
	var calls sync.WaitGroup
	t.Cleanup(calls.Wait)
	for range 2 {
		calls.Go(func() { r.run(marker.Raise() + "\n" + work) })
	}
	sandboxtest.Eventually(t, "the busy calls run", func() bool { return len(marker.Processes()) == 2 })
}

func TestUnderLoadOnlyAToolThatLackedTimeIsStarved(t *testing.T) {
	startBusyCalls(t, sandboxtest.Compute(time.Hour))
	r := newRig(t, withoutCgroups)
	r.profile.Limits.WallMS = 500
	compute := sandboxtest.Compute(300 * time.Millisecond)

	e := r.graded(compute)
	if r.expectFailure(e, contracts.FailStarved, "kept it from running"); e.Usage.DelayMS == 0 {
		t.Errorf("the usage has no delay: %+v", e.Usage)
	}
	inThread := fmt.Sprintf(
		"import threading\nt = threading.Thread(target=exec, args=(%q, {}))\nt.start(); t.join()", compute,
	)
	r.expectFailure(r.graded(inThread), contracts.FailStarved, "")

	for _, body := range []string{sandboxtest.Compute(time.Hour), `time.sleep(600)`, `time.sleep(2)`, `os.kill(os.getpid(), 19)`} {
		r.expectFailure(r.graded(body), contracts.FailTimeout, "time limit of 500ms")
	}

	source := sandboxtest.Compute(300*time.Millisecond) + "\ndef run(): pass"
	if _, err := r.describe(source, ""); !errors.Is(err, contracts.Overloaded) {
		t.Errorf("describing a starved source gave %v", err)
	}

	r.profile.Limits.WallMS = 1000
	r.expectFailure(r.run(sandboxtest.Compute(time.Hour)), contracts.FailTimeout, "kept it from running")
}

func TestAToolThatStarvesItselfTimesOut(t *testing.T) {
	r := newRig(t, withoutCgroups)
	r.profile.Limits.WallMS = 500
	body := fmt.Sprintf("for _ in range(5):\n    if os.fork() == 0: os.setsid(); exec(%q, {})\nexec(%q, {})",
		sandboxtest.Compute(time.Hour), sandboxtest.Compute(300*time.Millisecond))
	r.expectFailure(r.graded(body), contracts.FailTimeout, "")
}

func TestAToolThatKillsItselfHasCrashed(t *testing.T) {
	for _, body := range []string{
		`os.kill(os.getpid(), 9)`,
		`os.killpg(0, 9)`,
		`import signal; signal.raise_signal(9)`,
		`os.system("kill -9 $PPID"); time.sleep(600)`,
		`os.fork() or os.kill(-1, 9); time.sleep(600)`,
		`import threading as t; t.Thread(target=lambda: os.kill(t.get_native_id(), 9)).start(); time.sleep(600)`,
		"import resource; resource.setrlimit(resource.RLIMIT_CPU, (1, 1))\nwhile True: pass",
		`import fcntl; r, w = os.pipe(); fcntl.fcntl(r, fcntl.F_SETOWN, os.getpid()); fcntl.fcntl(r, 10, 9)
fcntl.fcntl(r, fcntl.F_SETFL, os.O_ASYNC); os.write(w, b"x"); time.sleep(600)`,
	} {
		t.Run(body, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, bestAvailable)
			r.expectFailure(r.graded(body), contracts.FailCrashed, "killed")
		})
	}
}

func TestReportingAKillAllowsNothingThatIsRefused(t *testing.T) {
	r := newRig(t, bestAvailable)
	r.expectFailure(r.graded(`import resource; resource.prlimit(1, resource.RLIMIT_CPU, (1, 1))`),
		contracts.FailException, "PermissionError")
}

// killing does some work, and meanwhile kills a process above a marker, or with 0 generations the marked one.
func killing(t *testing.T, generations int, work func(marker sandboxtest.Marker)) {
	marker := sandboxtest.NewMarker()
	var worker sync.WaitGroup
	worker.Go(func() { work(marker) })
	sandboxtest.Eventually(t, "the tool runs", marker.Raised)
	marker.KillAncestor(generations)
	worker.Wait()
}

func TestAToolKilledFromOutsideIsNotBlamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	// That it killed a child of its own does not make it the sender.
	const killsChild = "import subprocess\nchild = subprocess.Popen(['sleep', '600'])\nchild.kill()\nassert child.wait() == -9\n"
	killing(t, 1, func(marker sandboxtest.Marker) {
		r.expectFailure(r.graded(killsChild+marker.Raise()+".wait()"), contracts.FailKilled, "from outside")
	})
	r.expectFailure(r.graded(killsChild+"1 / 0"), contracts.FailException, "ZeroDivisionError")

	// A profile of its own gives it a template of its own.
	r.profile.HashSeed = 23
	for generations := 1; generations <= 3; generations++ {
		killing(t, generations, func(marker sandboxtest.Marker) {
			_, err := r.describe(marker.Raise()+".wait()", "")
			if err == nil || errors.Is(err, contracts.InvalidSource) {
				t.Errorf("describing with ancestor %d killed gave %v", generations, err)
			}
		})
	}
}

func TestAChildKilledFromOutsideIsNotBlamed(t *testing.T) {
	t.Parallel()
	var system unix.Utsname
	var major, minor int
	err := unix.Uname(&system)
	_, errScan := fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor)
	if err != nil || errScan != nil {
		t.Fatal(err, errScan)
	}
	if major*1000+minor < 6015 {
		t.Skip("before Linux 6.15, only a process's parent learns how it ended")
	}
	// The child takes its marker once the supervisor has had a few turns, and so has seen it.
	child := func(marker sandboxtest.Marker) string {
		return strings.ReplaceAll(`
turns = lambda: int(open("/proc/1/status").read().split("\nvoluntary_ctxt_switches:")[1].split()[0])
if os.fork() == 0:
    first = turns()
    while turns() < first + 5: time.sleep(0.01)
    os.execv("/bin/sleep", ["MARKER", "600"])
status = os.wait()[1]
`, "MARKER", string(marker))
	}
	r := newRig(t, withoutCgroups)
	killing(t, 0, func(marker sandboxtest.Marker) {
		r.expectFailure(r.graded(child(marker)+"assert status == 0"), contracts.FailKilled, "AssertionError")
	})
	killing(t, 0, func(marker sandboxtest.Marker) {
		e := r.graded(child(marker) + "return status")
		if r.expectOutput(e, "9"); !e.Result.ProcessKilled {
			t.Error("the result does not say that a process was killed")
		}
	})
}
