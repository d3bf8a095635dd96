package worker_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/executor/worker"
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
