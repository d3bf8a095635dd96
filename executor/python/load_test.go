package python_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

// computeOn uses processor time in one child for each of the given processors, which count from 0.
func computeOn(processors string, d time.Duration) string {
	return fmt.Sprintf(`
for i in %s:
    if os.fork() == 0:
        os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[i]])
        while time.process_time() < %g: pass
        os._exit(0)
for _ in %[1]s: os.wait()`, processors, d.Seconds())
}

func TestAToolThatNeedsTwoProcessorsIsStarvedUnderLoad(t *testing.T) {
	if runtime.NumCPU() < 2 {
		t.Skip("there is one processor")
	}
	r := newRig(t, withoutCgroups)
	r.profile.Limits.WallMS = 1000
	work := computeOn("[0, 1]", 850*time.Millisecond)

	startBusyCalls(t, sandboxtest.Compute(time.Hour))
	r.expectFailure(r.graded(work), contracts.FailStarved, "kept it from running")
	// Now neither of its processes has a processor to itself.
	startBusyCalls(t, computeOn("[1]", time.Hour))
	r.expectFailure(r.graded(work), contracts.FailStarved, "kept it from running")
}

func TestAToolThatStarvesItselfOnTwoProcessorsTimesOut(t *testing.T) {
	if runtime.NumCPU() < 2 {
		t.Skip("there is one processor")
	}
	r := newRig(t, withoutCgroups)
	r.profile.Limits.WallMS = 500
	r.expectFailure(r.graded(computeOn("[0, 1] * 4", 300*time.Millisecond)), contracts.FailTimeout, "")
}

func TestAToolThatNeedsNearlyAllItsTimeIsStarvedUnderLoad(t *testing.T) {
	startBusyCalls(t, sandboxtest.Compute(time.Hour))
	r := newRig(t, withoutCgroups)
	r.profile.Limits.WallMS = 1000
	r.expectFailure(r.graded(sandboxtest.Compute(970*time.Millisecond)), contracts.FailStarved, "kept it from running")
}

func TestASmallDelayIsReportedOnlyForASlowCall(t *testing.T) {
	startBusyCalls(t, sandboxtest.Compute(time.Hour))
	r := newRig(t, withoutCgroups)
	source := function(sandboxtest.Compute(50 * time.Millisecond))
	delayMS := func(slowMS int64) int64 {
		e, err := r.python.Call(t.Context(), executor.Call{
			Artifact: contracts.Manifest{Tool: "tool", Source: source, Signature: contracts.Signature{Function: "run"}},
			Profile:  r.profile, Input: []byte(`{}`), Graded: true, SlowMS: slowMS,
		})
		if err != nil {
			t.Fatal(err)
		}
		return e.Usage.DelayMS
	}
	if delayMS(40) == 0 {
		t.Error("a slow call has no delay")
	}
	for _, slowMS := range []int64{0, 600_000} {
		if got := delayMS(slowMS); got > 0 && got < 250 {
			t.Errorf("where %d ms is slow, a delay of %d ms is reported", slowMS, got)
		}
	}
}
