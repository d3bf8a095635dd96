package worker_test

import (
	"context"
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
	"github.com/qilbee-tools/platform/executor/remote"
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
