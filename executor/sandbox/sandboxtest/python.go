package sandboxtest

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"
)

// Raise is a Python expression that starts the marked process. It is detached,
// keeps standard output open, and lives until its sandbox ends.
func (m Marker) Raise() string {
	const format = `__import__("subprocess").Popen([%q, "600"], executable="/bin/sleep", start_new_session=True)`
	return fmt.Sprintf(format, m)
}

// Compute is a Python statement that uses this much processor time. All tools that
// run it share one processor, so a few of them starve each other on any machine.
func Compute(d time.Duration) string {
	return fmt.Sprintf(`import os, time; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); `+
		`any(time.process_time() >= %g for _ in iter(int, 1))`, d.Seconds())
}

// CopyPython copies an installed Python to a folder that a sandbox can use, and returns that.
// A sandbox's user may not be able to read the checkout, and its /tmp is its own.
func CopyPython(tb testing.TB, installed string) string {
	tb.Helper()
	dir, err := os.MkdirTemp("/var/tmp", "qilbee-python") //nolint:usetesting // it must be outside /tmp
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	if err := os.Chmod(dir, 0o755); err != nil {
		tb.Fatal(err)
	}
	cp := exec.CommandContext(tb.Context(), "cp", "-a", installed+"/bin", installed+"/lib", dir)
	if output, err := cp.CombinedOutput(); err != nil {
		tb.Fatalf("%v: %s", err, output)
	}
	return dir
}
