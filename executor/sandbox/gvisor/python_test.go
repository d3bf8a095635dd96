package gvisor_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/python"
	"github.com/qilbee-tools/platform/executor/sandbox/gvisor"
	"github.com/qilbee-tools/platform/executor/worker"
)

// tool does as its input says, so that one kind of sandbox serves each check.
const tool = `import sys
preloaded = "fractions" in sys.modules
import fractions, os, socket, threading, time

def run(action):
    if action == "sleep":
        time.sleep(600)
    if action == "read":
        return open("/tool/table.csv").read()
    if action == "ask":
        with socket.create_connection(("192.0.2.5", 80)) as service:
            service.sendall(b"x" * 1_000_000)
            service.shutdown(socket.SHUT_WR)
            return service.makefile().read()
    threading.Thread(target=threading.Event().wait).start()
    return [preloaded, os.cpu_count(), "QILBEE_READY_FD" in os.environ]
`

func newPython(tb testing.TB, config gvisor.Config) *worker.Sandboxed {
	isolation := gvisor.NewForTest(tb, config)
	language, err := python.New(tb.Context(), python.Config{})
	if err != nil {
		tb.Fatal(err)
	}
	return &worker.Sandboxed{Language: language, Isolation: isolation}
}

func newCall(runner *worker.Sandboxed, action string) executor.Call {
	signature := contracts.Signature{Function: "run", OutputSchema: []byte(`{}`)}
	profile := contracts.ProfileSpec{Runtime: runner.Runtime(), Limits: contracts.Limits{WallMS: 120_000}}
	return executor.Call{
		Artifact: contracts.Manifest{Tool: "tool", Source: tool, Signature: signature},
		Profile:  profile.WithDefaults(),
		Input:    json.RawMessage(fmt.Sprintf(`{"action":%q}`, action)),
	}
}

// counting answers a connection with the number of bytes that it sent.
func counting(ctx context.Context, l net.Listener, _ executor.Pause) {
	context.AfterFunc(ctx, func() { l.Close() })
	for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
		count, _ := io.Copy(io.Discard, conn)
		fmt.Fprint(conn, count)
		conn.Close()
	}
}

func TestPython(t *testing.T) {
	t.Parallel()
	runner := newPython(t, gvisor.Config{})
	expect := func(call executor.Call, output string) {
		t.Helper()
		e, err := runner.Call(t.Context(), call)
		if err != nil || string(e.Result.Output) != output || !e.Usage.Known() {
			t.Errorf("%s gave %s, %+v, %v\n%s", call.Input, e.Result.Output, e.Result.Error, err, e.Result.Logs)
		}
	}
	expect(newCall(runner, "return"), `[true,2,false]`)

	call := newCall(runner, "ask")
	call.Services = map[netip.AddrPort]executor.Service{netip.MustParseAddrPort("192.0.2.5:80"): {Serve: counting}}
	expect(call, `"1000000"`)

	call, dir := newCall(runner, "read"), t.TempDir()
	file := executor.LocalFile{File: contracts.File{Name: "table.csv"}, Path: filepath.Join(dir, "file")}
	if err := errors.Join(
		os.Chmod(filepath.Dir(dir), 0o711),
		os.Chmod(dir, 0o711),
		os.WriteFile(file.Path, []byte("a,b"), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	call.Local = executor.LocalFiles{Data: []executor.LocalFile{file}, LinkDir: dir}
	expect(call, `"a,b"`)

	call = newCall(runner, "sleep")
	call.Profile.Limits.WallMS = 200
	// A machine that stalls may starve it instead.
	if e, err := runner.Call(t.Context(), call); err != nil || e.Result.Error == nil || *e.Usage.WallMS < 200 ||
		(e.Result.Error.Code != contracts.FailTimeout && !e.Result.Error.Code.Outside()) {
		t.Errorf("a tool that sleeps gave %+v, %v", e.Result.Error, err)
	}
}

// BenchmarkPython reports the median of calls that are spaced, with spares and without.
func BenchmarkPython(b *testing.B) {
	for name, config := range map[string]gvisor.Config{"ahead": {}, "cold": {PoolBytes: 1}} {
		b.Run(name, func(b *testing.B) {
			runner := newPython(b, config)
			var took []time.Duration
			for b.Loop() {
				began := time.Now()
				if e, err := runner.Call(b.Context(), newCall(runner, "return")); err != nil || e.Result.Error != nil {
					b.Fatal(err, e.Result.Error)
				}
				took = append(took, time.Since(began))
				time.Sleep(2 * slices.Max(took))
			}
			slices.Sort(took)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
		})
	}
}
