package kubernetes

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/internal/wait"
)

var enabled = flag.Bool("kubernetes", false, "install the chart on a Kubernetes API server, and run its pods")

const (
	// binVariable names the folder of the built programs, and is set only inside the test's namespaces.
	binVariable = "QILBEE_TEST_BIN"
	// patience is how long anything may take.
	patience = 5 * time.Minute
	// tries is how often a step is taken that has a deadline of its own, which a stalled machine can miss.
	tries = 3
)

func TestMain(m *testing.M) {
	flag.Parse()
	if !*enabled || os.Getenv(binVariable) != "" {
		os.Exit(m.Run())
	}
	if err := runIsolated(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runIsolated runs the tests again with a network, mounts and process table of their own.
// So every port is free, nothing outside can be reached, and no process outlives them.
func runIsolated(ctx context.Context) error {
	if os.Geteuid() != 0 {
		return errors.New("-kubernetes needs root, to give each pod a network")
	}
	bin, err := programs.Build(ctx)
	defer os.RemoveAll(string(bin))
	if err != nil {
		return err
	}
	isolate := []string{"--net", "--pid", "--mount-proc", "--kill-child"}
	cmd := exec.CommandContext(ctx, "unshare", append(isolate, os.Args...)...)
	cmd.Env = append(cmd.Environ(), binVariable+"="+string(bin))
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	err = cmd.Run()
	if *withKubelet {
		_, _ = run(
			ctx,
			"find",
			"/sys/fs/cgroup",
			"-depth",
			"-type",
			"d",
			"-path",
			"*/"+cgroup(string(bin))+"*",
			"-delete",
		)
	}
	return err
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	done, _ := wait.Poll(t.Context(), patience, 250*time.Millisecond, func() (bool, bool, error) {
		done := holds()
		return done, done, nil
	})
	if !done {
		t.Fatalf("gave up waiting until %s", what)
	}
}

// run runs a command that ends, and returns its standard output.
func run(ctx context.Context, command ...string) (string, error) {
	output, err := exec.CommandContext(ctx, command[0], command[1:]...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, exit.Stderr)
	}
	return string(output), err
}

func writeFile(path, content string, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), mode)
}

// logFolder returns a folder, the end of whose files is shown if the test fails.
func logFolder(t *testing.T) string {
	dir := t.TempDir()
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		for _, entry := range must(os.ReadDir(dir)) {
			content := must(os.ReadFile(filepath.Join(dir, entry.Name())))
			t.Logf("the log of %s ends:\n%s", entry.Name(), content[max(0, len(content)-2000):])
		}
	})
	return dir
}

// pause waits before something is tried again. It returns false if ctx ended first.
func pause(ctx context.Context) bool { return wait.Sleep(ctx, 500*time.Millisecond) }
