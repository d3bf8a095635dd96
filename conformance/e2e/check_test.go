package e2e_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

func TestCheckBesideARunningServer(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	check := func(status int, args ...string) string {
		t.Helper()
		command := exec.Command(
			filepath.Join(string(bin), "qilbeed"),
			append([]string{"check", "--data", data}, args...)...)
		output, _ := command.CombinedOutput()
		if command.ProcessState.ExitCode() != status || bytes.ContainsAny(output, "\x1b\u009b\u202e") {
			t.Fatalf("want the status %d and plain text, got %v and %q", status, command.ProcessState, output)
		}
		return string(output)
	}
	if check(2); len(must(os.ReadDir(data))) > 0 {
		t.Error("it made a database")
	}

	server := startDev(t, data)
	qilbeetest.Ship(t, server.Client, "echo", "def echo(n: int):\n    return n\n", `{"input": {"n": 1}, "expected": 1}`)
	call := func(id string) {
		must(server.Call(t.Context(), id, contracts.CallRequest{Tool: "echo", Input: []byte(`{"n": 7}`)}))
	}
	var caller sync.WaitGroup
	busy, stop := context.WithCancel(t.Context())
	caller.Go(func() {
		for i := 0; busy.Err() == nil; i++ {
			call(fmt.Sprint(i))
			must(server.Erase(
				t.Context(), "operator", fmt.Sprint(i),
				contracts.ErasureRequest{Scope: contracts.DefaultScope, Invocation: fmt.Sprint(i)},
			))
		}
	})
	defer caller.Wait()
	defer stop()
	for range 5 {
		check(0)
	}

	must(server.Call(t.Context(), "victim", contracts.CallRequest{Tool: "echo", Input: []byte(`{"n": 9}`)}))
	db := must(sqlite.Connect(filepath.Join(data, "qilbee.db"), 1))
	defer db.Close()
	db.MustExec(`UPDATE records SET value = CAST('{"n":8}' AS BLOB) WHERE kind = 'input' AND id = 'victim'`)
	db.MustExec(
		`INSERT INTO records (kind, tenant, scope, id, version, value) VALUES (?, 't', 's', ?, 1, x'')`, "z\x1b[2J",
		"\u009b\n\u202e",
	)
	if text := check(1); strings.Count(text, "\n") != 3 ||
		!strings.Contains(
			text, `input "victim" (tenant "operator", scope "default"): its content does not have the digest`,
		) {
		t.Errorf("got %s", text)
	}
	var report struct {
		integrity.Summary
		Damage   []integrity.Damage
		Complete bool
	}
	must(0, json.Unmarshal([]byte(check(1, "--json")), &report))
	unknown := integrity.Damage{
		Kind:   "z\x1b[2J",
		Tenant: "t",
		Scope:  "s",
		ID:     "\u009b\n\u202e",
		Fault:  "this version of Qilbee knows no such kind of record",
	}
	if !report.Complete || report.Damaged != 2 || report.Kinds["input"].Damaged != 1 ||
		!cmp.Equal(report.Damage[1], unknown) {
		t.Errorf("got %+v", report)
	}
}
