package sandboxtest

import (
	"os"
	"os/exec"
	"testing"
)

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
	output, err := exec.CommandContext(
		tb.Context(),
		"cp",
		"-a",
		installed+"/bin",
		installed+"/lib",
		dir,
	).CombinedOutput()
	if err != nil {
		tb.Fatalf("%v: %s", err, output)
	}
	return dir
}
