package worker_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/internal/cgroupfs"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/executor/worker"
	"github.com/qilbee-tools/platform/internal/transfer"
)

// BenchmarkCall times all that an executor does for a call outside its runner, and a platform's side of the protocol.
func BenchmarkCall(b *testing.B) {
	for _, load := range []struct {
		name                     string
		callers, rows, lockBytes int
	}{
		{"small", 1, 1, 0}, {"small, 16 callers", 16, 1, 0}, {"200 kB lock", 1, 1, 200_000}, {"1 MB", 1, 12_000, 0},
	} {
		b.Run(load.name, func(b *testing.B) {
			w := openWith(b, func(_ context.Context, call executor.Call) executor.Execution {
				return executor.Execution{Result: contracts.Result{Output: call.Input}}
			})
			server := httptest.NewServer(remote.Handler(w, func(string) bool { return true }, slog.Default()))
			defer server.Close()
			client := must(remote.NewConnector(nil).Connect(server.URL, "any"))
			const row = `{"id":12345,"name":"customer 12345","score":1234.25,"active":true,"tags":["a","b"]},`
			input := []byte(`{"rows":[` + strings.Repeat(row, load.rows) + `{}]}`)
			sample := dispatch(w, "", "", func(d *executor.Dispatch) {
				d.Input, d.Artifact.Packages.Lock = input, strings.Repeat("x", load.lockBytes)
			})
			var calls atomic.Int64
			call := func() {
				d := sample
				for i := calls.Add(1); i <= int64(b.N); i = calls.Add(1) {
					d.Ticket.Operation = strconv.FormatInt(i, 10)
					if got := must(client.Dispatch(b.Context(), d)); len(got.Result.Output) != len(input) {
						b.Errorf("%+v", got.Evidence)
					}
					if i%200 == 0 {
						acknowledgeAll(b.Context(), client)
					}
				}
			}
			b.ResetTimer()
			began := processorTime()
			var callers sync.WaitGroup
			for range load.callers {
				callers.Go(call)
			}
			callers.Wait()
			acknowledgeAll(b.Context(), client)
			b.ReportMetric(float64(processorTime()-began)/float64(b.N), "cpu-ns/op")
		})
	}
}

func acknowledgeAll(ctx context.Context, e executor.Executor) {
	var stored executor.Acknowledgement
	for _, ticket := range must(e.Unacknowledged(ctx, "")) {
		stored.Operations = append(stored.Operations, ticket.Operation)
	}
	must(0, e.Acknowledge(ctx, stored))
}

func processorTime() int64 {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// BenchmarkChild times a composite's request and its answer, from the tool to a platform that answers at once.
func BenchmarkChild(b *testing.B) {
	dir := b.TempDir()
	w := openConfig(b, worker.Config{Dir: dir, Runner: newPython(b, builtin.Config{Dir: dir})})
	server := httptest.NewServer(remote.Handler(w, identity.Dir(dir).Accepts, slog.Default()))
	defer server.Close()
	client := must(remote.NewConnector(nil).Connect(server.URL, must(identity.Dir(dir).Credential())))
	began, parents := processorTime(), 0
	var toolMS int64
	for ; b.Loop(); parents++ {
		calls := fmt.Sprintf(`[__import__("qilbee").call("child", n=n) for n in range(%d)]`, contracts.MaxChildren)
		d := dispatch(w, strconv.Itoa(parents), calls, func(d *executor.Dispatch) {
			d.Artifact.Components = []contracts.Component{{Tool: "child"}}
		})
		report := must(client.Dispatch(b.Context(), d))
		for request := report.Request; request != nil; request = report.Request {
			answer := contracts.ChildAnswer{ID: "child", State: contracts.StateSucceeded, Output: request.Input}
			must(
				0,
				client.Answer(
					b.Context(),
					executor.Answer{Ticket: d.Ticket, Number: request.Number, ChildAnswer: answer},
				),
			)
			report = must(
				client.Status(b.Context(), executor.Query{Ticket: d.Ticket, Seen: request.Number, Wait: 60_000}),
			)
		}
		if len(report.Evidence.Children) != contracts.MaxChildren {
			b.Fatalf("%+v", report.Result.Error)
		}
		toolMS += *report.Evidence.Usage.CPUMS
	}
	children := float64(parents * contracts.MaxChildren)
	b.ReportMetric(float64(processorTime()-began)/children, "cpu-ns/child")
	b.ReportMetric(float64(toolMS)*1e6/children, "tool-ns/child")
}

// BenchmarkFile times a file of 1 GiB as it is staged, returned by a tool with 512 MiB of memory, and fetched.
func BenchmarkFile(b *testing.B) {
	const size = 1 << 30
	dir := b.TempDir()
	w := openConfig(b, worker.Config{Dir: dir, Runner: newPython(b, builtin.Config{Dir: dir})})
	server := httptest.NewServer(remote.Handler(w, identity.Dir(dir).Accepts, slog.Default()))
	defer server.Close()
	client := must(remote.NewConnector(nil).Connect(server.URL, must(identity.Dir(dir).Credential())))
	store := client.(executor.FileStore)
	content := func() io.Reader { return io.LimitReader(must(os.Open("/dev/zero")), size) }

	began, hasher := time.Now(), digest.NewHasher()
	must(transfer.Copy(io.MultiWriter(hasher, must(os.Create(dir+"/copy"))), content()))
	spent := map[string]time.Duration{}
	copyAndHash, file := time.Since(began), contracts.File{Name: "large", Size: size, Digest: hasher.Digest()}
	must(0, os.Remove(dir+"/copy"))
	timed := func(step string, do func()) {
		began := time.Now()
		do()
		spent[step] += time.Since(began)
	}
	const body = `view = memoryview(mmap.mmap(os.open(glob.glob("/files/*/*")[0], os.O_RDONLY), 0, access=mmap.ACCESS_READ))
with open(3, "wb", closefd=False) as result:
    result.write(b'{"file":%d}\n' % len(view)); result.write(view)
reply(b"", given["file"])`
	before := peakMemory()
	for i := 0; b.Loop(); i++ {
		d := dispatch(w, strconv.Itoa(i), "", runs(body), func(d *executor.Dispatch) {
			d.Profile.Limits.FileBytes, d.Input = size, asJSON(map[string]any{"file": file})
		})
		stage(b, store, d)
		timed("put", func() { must(0, store.PutFile(b.Context(), d.Ticket.Operation, file.Content(), content())) })
		timed("call", func() {
			if report := must(client.Dispatch(b.Context(), d)); len(report.Result.Files) != 1 {
				b.Fatalf("%+v", report.Result.Error)
			}
		})
		timed("fetch", func() {
			result := must(store.OpenFile(b.Context(), executor.FileQuery{Ticket: d.Ticket, Digest: file.Digest}))
			defer result.Close()
			must(transfer.Copy(io.Discard, digest.Verified(result, size, file.Digest)))
		})
		acknowledgeAll(b.Context(), client)
	}
	for step, total := range spent {
		b.ReportMetric(total.Seconds()/float64(b.N), step+"-s")
	}
	b.ReportMetric(copyAndHash.Seconds(), "copy-and-hash-s")
	b.ReportMetric(float64(peakMemory()-before)/(1<<20), "grown-MiB")
}

func peakMemory() int64 {
	kiB, _ := cgroupfs.Number(must(os.ReadFile("/proc/self/status")), "VmHWM:")
	return kiB << 10
}
