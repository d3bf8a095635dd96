package worker_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/internal/transfer"
)

func text(bytes int) []byte { return []byte(`"` + strings.Repeat("x", bytes) + `"`) }

// from is a tenant's dispatch of some size. A lock adds to that at less cost than an input.
func from(tenant string, bytes, depth int) func(*executor.Dispatch) {
	return func(d *executor.Dispatch) {
		d.Artifact.Tenant, d.Artifact.Tree.Depth, d.Artifact.Packages.Lock = tenant, depth, strings.Repeat("x", bytes)
		d.Input, d.Wait = text(transfer.Small), 0
	}
}

func expectBusy(t *testing.T, report contracts.Report) {
	t.Helper()
	if got := report.Result.Error; report.Evidence.Outcome != contracts.OutcomeNotStarted || got == nil ||
		got.Code != contracts.FailExecutorBusy {
		t.Errorf("the call is %s, with %+v", report.Evidence.Outcome, got)
	}
}

func TestHeldDispatchesAreBoundedInBytes(t *testing.T) {
	t.Parallel()
	w := openWith(t, func(ctx context.Context, _ executor.Call) executor.Execution {
		<-ctx.Done()
		return executor.Execution{Stopped: true}
	})
	expectRunning := func(d executor.Dispatch) {
		t.Helper()
		if got := must(w.Dispatch(t.Context(), d)).Evidence.Outcome; got != contracts.OutcomeRunning {
			t.Errorf("%s is %s", d.Ticket.Operation, got)
		}
	}
	parent := dispatch(w, "parent", "", from("flood", 64<<20, 1))
	expectRunning(parent)
	expectBusy(t, must(w.Dispatch(t.Context(), dispatch(w, "too many", "", from("flood", 0, 1)))))
	expectRunning(dispatch(w, "its child", "", from("flood", 0, 0)))
	expectRunning(dispatch(w, "another tenant's", "", from("quiet", 0, 1)))
	must(w.Cancel(t.Context(), executor.Query{Ticket: parent.Ticket, Wait: 60_000}))
	expectRunning(dispatch(w, "afterwards", "", from("flood", 0, 1)))
}

// fullBudget returns a context with a claim that cannot grow until free is called.
func fullBudget(ctx context.Context) (_ context.Context, free func()) {
	budget := new(transfer.Budget)
	other, free := budget.Open(ctx, "owner")
	must(0, transfer.Resize(other, 64<<20))
	ctx, _ = budget.Open(ctx, "owner")
	return ctx, free
}

func TestALargeResultWaitsForRoom(t *testing.T) {
	t.Parallel()
	output := text(2 * transfer.Small)
	w := openWith(t, func(context.Context, executor.Call) executor.Execution {
		return executor.Execution{Result: contracts.Result{Output: output}}
	})
	d := dispatch(w, "call", "")
	ctx, free := fullBudget(t.Context())
	if got := must(w.Dispatch(ctx, d)).Evidence.Outcome; got != contracts.OutcomeRunning {
		t.Errorf("with no room for its result, the dispatch says %s", got)
	}
	// Were it called running here, a platform that is collecting results would acknowledge it.
	if _, err := w.Status(ctx, executor.Query{Ticket: d.Ticket}); !errors.Is(err, contracts.Overloaded) {
		t.Errorf("Status = %v", err)
	}
	server := httptest.NewServer(remote.Handler(w, func(string) bool { return true }, slog.Default()))
	defer server.Close()
	client := must(remote.NewConnector(nil).Connect(server.URL, "any"))
	if _, err := client.Status(ctx, executor.Query{Ticket: d.Ticket}); !errors.Is(err, contracts.Overloaded) {
		t.Errorf("with no room at the platform, Status = %v", err)
	}
	free()
	if got := must(client.Status(ctx, executor.Query{Ticket: d.Ticket})).Result.Output; len(got) != len(output) {
		t.Errorf("the output has %d bytes", len(got))
	}
}

func TestALargeAnswerWaitsForRoom(t *testing.T) {
	t.Parallel()
	asker, free := fullBudget(t.Context())
	w := openWith(t, func(_ context.Context, call executor.Call) executor.Execution {
		answer, _ := call.Child(asker, "child", []byte(`{}`))
		return executor.Execution{Result: contracts.Result{Output: fmt.Append(nil, len(answer.Output))}}
	})
	d := dispatch(
		w, "parent", "", func(d *executor.Dispatch) { d.Artifact.Components = []contracts.Component{{Tool: "child"}} },
	)
	must(w.Dispatch(t.Context(), d))
	answer := executor.Answer{
		Ticket:      d.Ticket,
		Number:      1,
		ChildAnswer: contracts.ChildAnswer{ID: "child", Output: text(99_998)},
	}
	if err := w.Answer(t.Context(), answer); !errors.Is(err, contracts.Overloaded) {
		t.Errorf("Answer = %v", err)
	}
	free()
	must(0, w.Answer(t.Context(), answer))
	got := must(w.Status(t.Context(), executor.Query{Ticket: d.Ticket, Seen: 1, Wait: 60_000})).Result.Output
	if string(got) != "100000" {
		t.Errorf("the parent returned %s", got)
	}
}

// stalledBody says when it is first read, and then sends nothing until its test ends.
type stalledBody struct {
	read  chan<- struct{}
	ended <-chan struct{}
}

func (b stalledBody) Read([]byte) (int, error) {
	b.read <- struct{}{}
	<-b.ended
	return 0, io.ErrUnexpectedEOF
}

func TestADispatchWithNoRoomToBeReadIsKnownNotToHaveStarted(t *testing.T) {
	t.Parallel()
	w := openWith(t, func(context.Context, executor.Call) executor.Execution {
		return executor.Execution{Result: contracts.Result{Output: []byte(`1`)}}
	})
	handler := remote.Handler(w, func(credential string) bool { return credential == "right" }, slog.Default())
	read := make(chan struct{}, 1)
	stall := func(credential string) {
		request := httptest.NewRequestWithContext(
			t.Context(), http.MethodPost, "/v1/dispatch", stalledBody{read, t.Context().Done()},
		)
		request.ContentLength = 16 << 20
		request.Header.Set("Authorization", "Bearer "+credential)
		handler.ServeHTTP(httptest.NewRecorder(), request)
	}
	stall("wrong") // returns at once, since its body is not read
	for range 4 {
		go stall("right")
		<-read
	}

	server := httptest.NewServer(handler)
	defer server.Close()
	client := must(remote.NewConnector(nil).Connect(server.URL, "right"))
	expectBusy(t, must(client.Dispatch(t.Context(), dispatch(w, "large", "", from("quiet", 1<<20, 0)))))
	got := must(client.Dispatch(t.Context(), dispatch(w, "small", ""))).Evidence.Outcome
	if got != contracts.OutcomeSucceeded {
		t.Errorf("a small call is %s", got)
	}
}

// deadlineRecorder stands for a connection.
type deadlineRecorder struct {
	*httptest.ResponseRecorder
	read, write time.Time
}

func (r *deadlineRecorder) SetReadDeadline(at time.Time) error  { r.read = at; return nil }
func (r *deadlineRecorder) SetWriteDeadline(at time.Time) error { r.write = at; return nil }

func TestEveryPeerHasDeadlines(t *testing.T) {
	t.Parallel()
	handler := remote.Handler(openWith(t, nil), func(string) bool { return false }, slog.Default())
	peer := &deadlineRecorder{ResponseRecorder: httptest.NewRecorder()}
	handler.ServeHTTP(
		peer, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/v1/status", strings.NewReader(`{}`)),
	)
	if peer.read.IsZero() || peer.write.IsZero() {
		t.Errorf("the deadlines are %v and %v", peer.read, peer.write)
	}
}
