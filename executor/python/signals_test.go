package python_test

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

// underSignals calls a function many times, while a timer keeps interrupting whatever waits.
const underSignals = `
import ctypes, resource, signal, subprocess
signal.signal(signal.SIGALRM, lambda *_: None)
child = subprocess.Popen(["sleep", "600"], start_new_session=True).pid
def repeat(function, *arguments):
    signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
    results = {function(*arguments) for _ in range(100)}
    signal.setitimer(signal.ITIMER_REAL, 0)
    return list(results)
`

func TestASignalInterruptsNoKill(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	const body = underSignals + `
repeat(os.kill, child, 9)
repeat(os.killpg, child, 9)
repeat(resource.setrlimit, resource.RLIMIT_CPU, (600, 600))
repeat(resource.prlimit, 0, resource.RLIMIT_CPU, (600, 600))
return os.waitpid(child, 0)[1]`
	r.expectOutput(r.run(body), "9")
	r.expectOutput(r.graded(body), "9")
	// Nothing repeats this one, so a live call must not wait for the supervisor at all.
	r.expectOutput(r.run(underSignals+"return repeat(ctypes.CDLL(None).kill, child, 9)"), "[0]")
}

func TestALiveCallDoesNotSayWhoKilledIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	r.expectFailure(r.run(`os.kill(os.getpid(), 9)`), contracts.FailCrashed, "by itself or from outside")
}
