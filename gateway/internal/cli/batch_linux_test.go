package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/gateway/internal/cli"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// Only a process's real standard output raises SIGPIPE, so the test runs itself again as the command.
func TestABatchWhoseOutputIsClosedStopsInOrder(t *testing.T) {
	if line := os.Getenv("BATCH_COMMAND"); line != "" {
		os.Exit(cli.Run(t.Context(), strings.Fields(line), os.Stdin, os.Stdout, os.Stderr))
	}
	r := startRig(t, qilbeetest.Options{})
	qilbeetest.Ship(t, r.Client, "make", "def run(n: int = 0): return bytes(n)\n", measureCase)
	reader, writer, _ := os.Pipe()
	reader.Close()
	defer writer.Close()
	var said strings.Builder
	command := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), "BATCH_COMMAND=call make --each - --id a --out out")
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(numbered(8)), writer, &said
	err := command.Run()
	partial, _ := filepath.Glob("out/*/.*.part")
	if command.ProcessState.ExitCode() != 3 || len(partial) > 0 || !strings.Contains(said.String(), "broken pipe") {
		t.Errorf("it ended with %v, left %v, and said %s", err, partial, &said)
	}
}
