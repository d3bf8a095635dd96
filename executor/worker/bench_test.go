package worker_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/remote"
)

// BenchmarkCall times all that an executor does for a call outside its runner, and a platform's side of the protocol.
func BenchmarkCall(b *testing.B) {
	for _, rows := range []int{1, 12_500} {
		b.Run(fmt.Sprintf("rows=%d", rows), func(b *testing.B) {
			w := openWith(b, func(_ context.Context, call executor.Call) executor.Execution {
				return executor.Execution{Result: contracts.Result{Output: call.Input}}
			})
			server := httptest.NewServer(remote.Handler(w, func(string) bool { return true }, slog.Default()))
			defer server.Close()
			client := must(remote.NewConnector(nil).Connect(server.URL, "any"))
			const row = `{"id":12345,"name":"customer 12345","score":1234.25,"active":true,"tags":["a","b"]},`
			input := []byte(`{"rows":[` + strings.Repeat(row, rows) + `{}]}`)
			d := dispatch(w, "", "", func(d *executor.Dispatch) { d.Input = input })
			began := processorTime()
			for i := 0; b.Loop(); i++ {
				d.Ticket.Operation = strconv.Itoa(i)
				if got := must(client.Dispatch(b.Context(), d)); len(got.Result.Output) != len(input) {
					b.Fatalf("%+v", got.Evidence)
				}
				if i%200 == 199 {
					acknowledgeAll(b.Context(), client)
				}
			}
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
