package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
)

// pair is two servers and two executors, with the script tool released.
type pair struct {
	*cluster.Cluster
	servers   []*cluster.Server
	executors map[string]*cluster.Executor
	a, b      *client.Client
}

func startPair(t *testing.T, settings string, executorArgs ...string) pair {
	t.Parallel()
	p := pair{Cluster: cluster.New(t, bin, settings), executors: map[string]*cluster.Executor{}}
	p.servers = []*cluster.Server{p.Serve(), p.Serve()}
	p.a, p.b = p.servers[0].Client, p.servers[1].Client
	for _, name := range []string{"one", "two"} {
		p.executors[name] = p.AddExecutor(name, p.servers, append([]string{"--slots", "16"}, executorArgs...)...)
	}
	shipScript(t, p.a)
	return p
}

func (p pair) expectOnce(t *testing.T, receipt contracts.Receipt, want contracts.State) {
	t.Helper()
	if sent := p.Dispatches(receipt.ID); receipt.State != want || sent != 1 {
		t.Errorf(
			"%s is %s (%s) after %d dispatches, want %s after one", receipt.ID, receipt.State, receipt.Reason, sent,
			want,
		)
	}
}

func TestOneIDOverTwoGatewayProcesses(t *testing.T) {
	p := startPair(t, "")
	receipts := make([]contracts.Receipt, 32)
	var group sync.WaitGroup
	for i := range receipts {
		group.Go(func() {
			receipts[i] = must(
				p.servers[i%2].Client.Call(t.Context(), "same", running("value = os.urandom(8).hex()", long)),
			)
		})
	}
	group.Wait()
	for _, receipt := range receipts {
		if p.expectOnce(t, receipt, contracts.StateSucceeded); !cmp.Equal(receipts[0], receipt) {
			t.Fatal(cmp.Diff(receipts[0], receipt))
		}
	}
}

func TestGatewayKilledAndDatabaseAwayDuringRecovery(t *testing.T) {
	p := startPair(t, "")
	marker := sandboxtest.NewMarker()
	for i := range 20 {
		must(p.a.Call(t.Context(), fmt.Sprint("call-", i), running(marker.Raise()+".wait()", 0)))
	}
	sandboxtest.Eventually(t, "all 20 are running", func() bool { return len(marker.Processes()) == 20 })
	p.servers[0].Kill(t.Context())
	must(0, p.servers[0].Start(t.Context()))

	must(0, p.Database.Crash(t.Context()))
	marker.Lower()
	// Recovery looks for work twice a second, so it has by now been failing for about two.
	sandboxtest.Eventually(t, "recovery has met the outage", func() bool {
		return strings.Count(p.servers[0].Log(), `"kind":"invocation"`) >= 5
	})
	must(0, p.Database.Start(t.Context()))

	// This list asks no executor, so it empties only by the servers' own doing.
	sandboxtest.Eventually(
		t, "all have settled", func() bool { return len(must(client.Collect(p.b.OpenCalls(t.Context())))) == 0 },
	)
	for i := range 20 {
		p.expectOnce(t, must(p.b.Status(t.Context(), fmt.Sprint("call-", i), 0)), contracts.StateSucceeded)
	}
}

func TestExecutorPausedLongerThanAnyLease(t *testing.T) {
	p := startPair(t, "")
	marker, request := holdCall(t, p.a, "a")
	paused := p.executors[must(p.a.Status(t.Context(), "a", 0)).Executor]
	paused.Signal(syscall.SIGSTOP)
	defer paused.Signal(syscall.SIGCONT)
	marker.Lower()
	sandboxtest.Eventually(
		t, "it has been unknown for 20 s",
		func() bool { return p.servers[1].Metric("qilbee_oldest_unknown_call_age_seconds") > 20 },
	)

	request.WaitMS = new(int64(0))
	p.expectOnce(t, must(p.b.Call(t.Context(), "a", request)), contracts.StateUnknown)
	if count := p.servers[0].Metric(`qilbee_unknown_calls{scope="default",tenant="operator"}`); count != 1 ||
		!strings.Contains(p.Qilbee(p.servers[0], "", "pending"), "pending_or_unknown") {
		t.Errorf("the metric counts %v unknown calls, or qilbee pending lacks it", count)
	}
	if other := must(p.b.Call(t.Context(), "b", running("", long))); other.State != contracts.StateSucceeded ||
		other.Executor == paused.Name {
		t.Errorf("a new call is %s on %s", other.State, other.Executor)
	}
	paused.Signal(syscall.SIGCONT)
	p.expectOnce(t, must(p.b.Status(t.Context(), "a", long)), contracts.StateSucceeded)
}

func TestCancelThroughAnotherGateway(t *testing.T) {
	p := startPair(t, "")
	nap, effect := sandboxtest.NewMarker(), sandboxtest.NewMarker()
	must(p.a.Call(t.Context(), "a", running(nap.Raise()+".wait(); "+effect.Raise()+".wait()", 0)))
	sandboxtest.Eventually(t, "the tool is asleep", nap.Raised)
	executor := p.executors[must(p.a.Status(t.Context(), "a", 0)).Executor]

	executor.Signal(syscall.SIGSTOP)
	unconfirmed := must(p.b.Cancel(t.Context(), "a"))
	executor.Signal(syscall.SIGCONT)
	if unconfirmed.State.Final() || !unconfirmed.CancelRequested {
		t.Errorf("before the executor confirmed, the receipt was %+v", unconfirmed)
	}
	if p.expectOnce(t, must(p.a.Status(t.Context(), "a", long)), contracts.StateCancelled); nap.Raised() ||
		effect.Raised() {
		t.Error("the tool went on")
	}
}

func TestShutdownDrains(t *testing.T) {
	p := startPair(t, "")
	marker := sandboxtest.NewMarker()
	impatient := must(client.New(client.Config{URL: p.servers[0].URL, Token: p.Token, Patience: 1}))
	answered := make(chan contracts.Receipt)
	go func() {
		answered <- must(impatient.Call(context.Background(), "a", running(marker.Raise()+".wait()", long)))
	}()
	sandboxtest.Eventually(t, "the tool is running", marker.Raised)

	stopped := make(chan error, 2)
	for _, node := range []*cluster.Node{p.servers[0].Node, p.executors[must(p.a.Status(t.Context(), "a", 0)).Executor].Node} {
		go func() { stopped <- node.Stop(syscall.SIGTERM) }()
	}
	sandboxtest.Eventually(
		t, "it is not ready",
		func() bool { return statusOf(p.servers[0].URL+"/readyz") == http.StatusServiceUnavailable },
	)
	if _, err := impatient.Call(t.Context(), "b", running("", long)); !errors.Is(err, contracts.Unavailable) ||
		statusOf(p.servers[0].URL+"/healthz") != http.StatusOK {
		t.Errorf("while it drains, a new call gave %v, or it is not alive", err)
	}
	marker.Lower()
	p.expectOnce(t, <-answered, contracts.StateSucceeded)
	if err := errors.Join(<-stopped, <-stopped); err != nil {
		t.Error(err)
	}
}

func statusOf(url string) int {
	response := must(http.Get(url))
	defer response.Body.Close()
	return response.StatusCode
}
