// Package vm_test checks the systemd unit and the AppArmor profile. Its tests change the
// machine, so they run only inside the one that make test-vm boots.
package vm_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// checkout has the built programs in bin, and the files of the repository that the tests use.
const checkout = "/opt"

func TestMain(m *testing.M) {
	if os.Getenv("QILBEE_TEST_VM") != "host" {
		fmt.Println("skipped: these tests run under make test-vm")
		return
	}
	m.Run()
}

// shell runs a script as root, and fails the test if the script fails.
func shell(t *testing.T, script string) string {
	t.Helper()
	output, err := exec.Command("bash", "-e", "-o", "pipefail", "-c", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
