package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/conformance"
	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

func TestConformanceProgramPassesTheRealExecutor(t *testing.T) {
	t.Parallel()
	dir, address := t.TempDir(), fmt.Sprint("127.0.0.1:", cluster.FreePort())
	start := fmt.Sprintf("%s/qilbeed executor --data data --listen %s >>log 2>&1 & echo $! >pid", bin, address)
	const kill = "kill -9 $(cat pid)"
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(name, args...)
		cmd.Dir = dir
		return cmd
	}
	must(0, command("sh", "-c", start).Run())
	defer command("sh", "-c", kill).Run()
	sandboxtest.Eventually(t, "the executor has started", func() bool {
		log, _ := os.ReadFile(filepath.Join(dir, "log"))
		return strings.Contains(string(log), address)
	})
	identity := must(bin.Qilbeed(t.Context(), "identity", "--data", filepath.Join(dir, "data")))
	check := func(args ...string) (report conformance.Report, status int) {
		args = append([]string{"executor", "--url", "http://" + address, "--json"}, args...)
		program := command(filepath.Join(string(bin), "qilbee-conformance"), args...)
		program.Stdin = strings.NewReader(identity)
		output, _ := program.Output()
		json.Unmarshal(output, &report)
		return report, program.ProcessState.ExitCode()
	}

	report, status := check(
		"--kill-executor",
		kill,
		"--start-executor",
		start,
		"--wipe-executor",
		"rm -r data/journal.db*",
	)
	if status != 0 || !strings.Contains(report.Summary(), " 0 skipped") {
		t.Errorf("status %d: %s: %v", status, report.Summary(), report.Results)
	}

	if _, status := check("--sources", "."); status != 2 {
		t.Errorf("with no sources in the folder, the status is %d", status)
	}
	for _, name := range []string{"echo", "random", "fail", "hang", "invalid"} {
		must(0, os.WriteFile(filepath.Join(dir, name+".py"), []byte("def run(**given): return given"), 0o600))
	}
	if report, status := check("--sources", ".", "--only", "outcomes"); status != 1 {
		t.Errorf("with a tool that does not fail, the status is %d: %v", status, report.Results)
	}
}
