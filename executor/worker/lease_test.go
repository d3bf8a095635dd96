package worker_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/executor/worker"
)

const lockBytes = 50_000

// link is a client of an executor that can be replaced.
type link struct {
	executor.Executor
	handler atomic.Value
	// sent is the length of the last request.
	sent atomic.Int64
}

func newLink(t *testing.T, to executor.Executor) *link {
	l := new(link)
	l.serve(to)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.sent.Store(r.ContentLength)
		l.handler.Load().(http.Handler).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	l.Executor = must(remote.NewConnector(nil).Connect(server.URL, "any"))
	return l
}

func (l *link) serve(e executor.Executor) {
	l.handler.Store(remote.Handler(e, func(string) bool { return true }, slog.Default()))
}

func tenantOfArtifact(_ context.Context, call executor.Call) executor.Execution {
	return executor.Execution{Result: contracts.Result{Output: []byte(strconv.Quote(call.Artifact.Tenant))}}
}

func locked(w *worker.Worker, operation, tenant string) executor.Dispatch {
	return dispatch(w, operation, "", func(d *executor.Dispatch) {
		d.Artifact.Tenant, d.Artifact.Packages.Lock = tenant, strings.Repeat("x", lockBytes)
	})
}

func TestAnArtifactIsSentOnlyToAnExecutorThatLacksIt(t *testing.T) {
	t.Parallel()
	w := openWith(t, tenantOfArtifact)
	l := newLink(t, w)
	expect := func(operation, tenant string, wantSent bool) {
		t.Helper()
		result := must(l.Dispatch(t.Context(), locked(w, operation, tenant))).Result
		if sent := l.sent.Load() > lockBytes; sent != wantSent || string(result.Output) != strconv.Quote(tenant) {
			t.Errorf(
				"%s: the artifact was sent: %v; the call gave %s, %+v",
				operation,
				sent,
				result.Output,
				result.Error,
			)
		}
	}
	expect("first", "a", true)
	expect("second", "a", false)
	expect("the same source, of another tenant", "b", true)
	expect("third", "a", false)

	w = openWith(t, tenantOfArtifact)
	l.serve(w)
	expect("after a restart", "a", true)
	expect("and again", "a", false)

	w = openWith(t, tenantOfArtifact)
	l.serve(struct{ executor.Executor }{w})
	expect("with no cache", "a", true)
	expect("and still none", "a", true)
}

func TestAnArtifactThatIsNotTheTicketsNeverRuns(t *testing.T) {
	t.Parallel()
	w := openWith(t, tenantOfArtifact)
	l := newLink(t, w)
	must(l.Dispatch(t.Context(), locked(w, "known", "a")))
	missing, changed := locked(w, "missing", "b"), locked(w, "changed", "a")
	missing.Artifact, changed.Artifact.Tenant = contracts.Manifest{}, "b"
	for _, d := range []executor.Dispatch{missing, changed} {
		report := must(l.Dispatch(t.Context(), d))
		if report.Evidence.Outcome != contracts.OutcomeNotStarted ||
			report.Result.Error.Code != contracts.FailArtifactMismatch {
			t.Errorf("the %s one is %s, with %+v", d.Ticket.Operation, report.Evidence.Outcome, report.Result.Error)
		}
	}
}
