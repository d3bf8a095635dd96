package e2e_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

func expectAbandoned(t *testing.T, receipt contracts.Receipt) {
	t.Helper()
	if receipt.State != contracts.StateAbandoned || receipt.Usage != (contracts.Usage{}) ||
		string(receipt.Output) != "null" ||
		receipt.Evidence.Outcome != contracts.OutcomeLost ||
		!strings.Contains(receipt.Reason, "executor stopped") {
		t.Errorf("the receipt is %+v", receipt)
	}
}

func TestServerKilledInMidCall(t *testing.T) {
	for _, database := range []string{"sqlite", "postgres"} {
		t.Run(database, func(t *testing.T) {
			t.Parallel()
			data, args := t.TempDir(), []string{}
			if database == "postgres" {
				args = []string{"--database", postgrestest.URL(t)}
			}
			before := startDev(t, data, args...)
			shipScript(t, before.Client)
			random := running("value = os.urandom(8).hex()", long)
			settled := must(before.Call(t.Context(), "settled", random))
			marker, interrupted := holdCall(t, before.Client, "interrupted")

			executor := before.executor()
			before.Stop(syscall.SIGKILL)
			sandboxtest.Eventually(
				t, "the executor and the tool have gone with it",
				func() bool { return !alive(executor) && !marker.Raised() },
			)

			after := startDev(t, data, args...)
			// Were it run again, this would wait on the marker and come back as running.
			expectAbandoned(t, must(after.Call(t.Context(), "interrupted", interrupted)))
			if diff := cmp.Diff(
				settled, must(after.Call(t.Context(), "settled", random)),
			); diff != "" || marker.Raised() ||
				after.Token != before.Token {
				t.Errorf("something ran again, or the key changed:\n%s", diff)
			}
			if _, err := after.Call(t.Context(), "interrupted", random); !errors.Is(
				err, contracts.IdempotencyConflict,
			) {
				t.Errorf("another input after the restart gave %v", err)
			}
			if fresh := must(after.Call(t.Context(), "fresh", random)); fresh.State != contracts.StateSucceeded {
				t.Errorf("a new call is %s", fresh.State)
			}
		})
	}
}

func TestExecutorKilledInMidCall(t *testing.T) {
	t.Parallel()
	d := startDev(t, t.TempDir())
	shipScript(t, d.Client)
	marker, request := holdCall(t, d.Client, "a")
	must(0, syscall.Kill(d.executor(), syscall.SIGKILL))
	expectAbandoned(t, must(d.Call(t.Context(), "a", request)))
	if next := must(d.Call(t.Context(), "b", running("value = 1", long))); string(next.Output) != "1" ||
		marker.Raised() {
		t.Errorf("after the restart: %+v", next)
	}
}

func TestExecutorPausedInMidCall(t *testing.T) {
	t.Parallel()
	d := startDev(t, t.TempDir())
	shipScript(t, d.Client)
	marker, request := holdCall(t, d.Client, "a")
	executor := d.executor()
	must(0, syscall.Kill(executor, syscall.SIGSTOP))
	defer syscall.Kill(executor, syscall.SIGCONT)
	marker.Lower()
	sandboxtest.Eventually(
		t, "the call is in doubt", func() bool { return must(d.Status(t.Context(), "a", 0)).Reason != "" },
	)
	if result := must(bin.Qilbee(t.Context(), d.Config, nil, "status", "a")); result.Status != 3 ||
		!strings.Contains(string(result.Stdout), "pending_or_unknown") {
		t.Errorf("qilbee status gave %d: %s", result.Status, result.Stdout)
	}
	must(0, syscall.Kill(executor, syscall.SIGCONT))
	if receipt := must(d.Call(t.Context(), "a", request)); string(receipt.Output) != "-9" {
		t.Errorf("the late result gave %+v", receipt)
	}
}

func TestDevKeepsItsSecrets(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	d := startDev(t, data)
	shipScript(t, d.Client)

	var paths []string
	must(0, filepath.WalkDir(data, func(path string, entry os.DirEntry, err error) error {
		if paths = append(paths, path); err == nil && !entry.IsDir() && must(entry.Info()).Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", path, must(entry.Info()).Mode())
		}
		return err
	}))
	list := strings.Join(paths, ":")
	if !strings.Contains(list, "executor/journal.db") || !strings.Contains(list, "qilbee.db") {
		t.Fatalf("the data folder holds %s", list)
	}
	port := d.URL[strings.LastIndex(d.URL, ":")+1:]
	look := fmt.Sprintf(`import socket
def exists(path):
    try: return bool(os.stat(path))
    except OSError as e: return not isinstance(e, FileNotFoundError)
value = [p for p in %q.split(":") if exists(p)] + [socket.socket().connect_ex(("127.0.0.1", %s)) != 0]`, list, port)
	if seen := must(d.Call(t.Context(), "look", running(look, long))); string(seen.Output) != "[true]" {
		t.Errorf("a tool sees %s (%+v)", seen.Output, seen.Error)
	}
	environment := must(os.ReadFile(fmt.Sprintf("/proc/%d/environ", d.executor())))
	if string(environment) != "PATH="+os.Getenv("PATH")+"\x00" {
		t.Errorf("the executor has %d bytes of environment, and should have only PATH", len(environment))
	}
	ready := must(http.Get(d.URL + "/readyz"))
	if ready.Body.Close(); ready.StatusCode != http.StatusOK {
		t.Errorf("/readyz answered %s", ready.Status)
	}
}

func TestDemoAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	// The demo finds everything relative to itself, so a copy can be open to another user.
	root := t.TempDir()
	for from, to := range map[string]string{string(bin): "bin", "../../.scripts": ".scripts", "../../docs/examples": "docs/examples"} {
		must(0, os.MkdirAll(filepath.Join(root, to), 0o755))
		must(0, exec.Command("cp", "-r", from+"/.", filepath.Join(root, to)).Run())
	}
	must(0, exec.Command("chmod", "-R", "a+rX", filepath.Dir(root)).Run())
	demo := exec.Command(filepath.Join(root, ".scripts", "demo"))
	demo.Dir, demo.Env = root, []string{"PATH=/usr/bin:/bin"}
	if os.Geteuid() == 0 {
		demo.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 54321, Gid: 54321}}
	}
	if output, err := demo.CombinedOutput(); err != nil || !strings.Contains(string(output), `"d-j-vu"`) {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestDevReplacesARevokedKey(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	before := startDev(t, data)
	must(before.RevokeKey(t.Context(), must(before.Me(t.Context())).Key))
	before.Stop(syscall.SIGTERM)
	if _, err := startDev(t, data).Me(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestABurstLeavesABoundedNumberOfConnectionsOpen(t *testing.T) {
	t.Parallel()
	d := startDev(t, t.TempDir())
	kept := 0
	for range 400 {
		transport := new(http.Transport)
		defer transport.CloseIdleConnections()
		response := must(transport.RoundTrip(must(http.NewRequest(http.MethodHead, d.URL+"/healthz", nil))))
		if response.Body.Close(); !response.Close {
			kept++
		}
	}
	if kept < 200 || kept > 300 {
		t.Errorf("the server kept %d of 400 connections", kept)
	}
}
