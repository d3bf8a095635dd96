package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"testing"

	"sync/atomic"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/executor/worker"
)

// isolated is a runner whose every answer names its isolation.
type isolated struct {
	runnerFunc
	isolation string
}

func (r isolated) Runtime() contracts.Runtime {
	runtime := r.runnerFunc.Runtime()
	runtime.Isolation = r.isolation
	return runtime
}

func (r isolated) Describe(context.Context, executor.DescribeRequest) (executor.Description, error) {
	return executor.Description{Signature: contracts.Signature{Function: r.isolation}}, nil
}

func (r isolated) Call(context.Context, executor.Call) (executor.Execution, error) {
	return executor.Execution{Result: contracts.Result{Output: must(json.Marshal(r.isolation))}}, nil
}

func TestAProfilesRuntimeChoosesTheRunner(t *testing.T) {
	t.Parallel()
	first, second, absent := isolated{isolation: "first"}, isolated{isolation: "second"}, isolated{isolation: "absent"}
	w := openConfig(t, worker.Config{Dir: t.TempDir(), Runner: first, OtherRunners: []worker.Runner{second}})
	info := must(w.Info(t.Context()))
	if info.Runtime != first.Runtime() || !slices.Equal(info.OtherRuntimes, []contracts.Runtime{second.Runtime()}) {
		t.Errorf("it offers %v and %v", info.Runtime, info.OtherRuntimes)
	}
	for _, runner := range []isolated{first, second, absent} {
		d := dispatch(w, runner.isolation, "", func(d *executor.Dispatch) { d.Profile.Runtime = runner.Runtime() })
		result := must(w.Dispatch(t.Context(), d)).Result
		described, err := w.Describe(t.Context(), executor.DescribeRequest{Profile: d.Profile})
		ran := string(result.Output) == `"`+runner.isolation+`"` && described.Function == runner.isolation
		refused := result.Error != nil && result.Error.Code == contracts.FailProfileMismatch &&
			errors.Is(err, contracts.ReferenceMismatch)
		if offered := runner.isolation != absent.isolation; ran != offered || refused == offered {
			t.Errorf("%s: the result is %+v, and the description %+v, %v", runner.isolation, result, described, err)
		}
	}
}

// serveOnLoopback connects a call's service as a host's runner might, until stop.
func serveOnLoopback(ctx context.Context, service executor.Service) (address string, stop func()) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	serving.Go(func() { service.Serve(ctx, listener, func() func() { return func() {} }) })
	return listener.Addr().String(), func() { cancel(); serving.Wait() }
}

func TestAnyRunnerGetsTheProxy(t *testing.T) {
	t.Parallel()
	allowed, other := httptest.NewServer(nil), httptest.NewServer(nil)
	defer allowed.Close()
	defer other.Close()
	w := openWith(t, func(ctx context.Context, call executor.Call) executor.Execution {
		address, stop := serveOnLoopback(ctx, call.Services[executor.Loopback(executor.ProxyPort)])
		defer stop()
		client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(&url.URL{Host: address})}}
		statuses := []int{must(client.Get(allowed.URL)).StatusCode, must(client.Get(other.URL)).StatusCode}
		return executor.Execution{Result: contracts.Result{Output: must(json.Marshal(statuses))}}
	})
	host := allowed.Listener.Addr().String()
	d := dispatch(w, "call", "", func(d *executor.Dispatch) { d.Profile.Hosts = []string{host} })
	got := must(w.Dispatch(t.Context(), d)).Result
	if string(got.Output) != "[404,403]" ||
		fmt.Sprint(got.Hosts) != fmt.Sprintf("&{[%s] [%s] [{GET %[1]s /}] []}", host, other.Listener.Addr()) {
		t.Errorf("the output is %s, and the hosts %v", got.Output, got.Hosts)
	}
}

func TestAnyRunnersChildrenAreChecked(t *testing.T) {
	t.Parallel()
	w := openWith(t, func(ctx context.Context, call executor.Call) executor.Execution {
		address, stop := serveOnLoopback(ctx, call.Services[executor.Loopback(executor.ChildrenPort)])
		defer stop()
		conn := must(net.Dial("tcp", address))
		defer conn.Close()
		fmt.Fprint(conn, `{"tool": "undeclared", "input": {}}`)
		conn.(*net.TCPConn).CloseWrite()
		return executor.Execution{Result: contracts.Result{Output: must(io.ReadAll(conn))}}
	})
	d := dispatch(
		w, "call", "", func(d *executor.Dispatch) { d.Artifact.Components = []contracts.Component{{Tool: "child"}} },
	)
	var answer contracts.ChildAnswer
	must(0, json.Unmarshal(must(w.Dispatch(t.Context(), d)).Result.Output, &answer))
	if answer.Error == nil || string(answer.Error.Code) != string(contracts.NotFound) {
		t.Errorf("the answer is %+v", answer)
	}
}

// breakable refuses every profile while it is broken.
type breakable struct {
	isolated
	broken *atomic.Bool
}

func (r breakable) Check(contracts.ProfileSpec) error {
	if r.broken.Load() {
		return errors.New("it was replaced")
	}
	return nil
}

func TestABrokenRuntimeStopsNoOther(t *testing.T) {
	t.Parallel()
	first, second := isolated{isolation: "first"}, breakable{isolated{isolation: "second"}, new(atomic.Bool)}
	w := openConfig(t, worker.Config{Dir: t.TempDir(), Runner: first, OtherRunners: []worker.Runner{second}})
	others := func() int { return len(must(w.Info(t.Context())).OtherRuntimes) }
	call := func(id string, runner worker.Runner) contracts.Result {
		d := dispatch(w, id, "", func(d *executor.Dispatch) { d.Profile.Runtime = runner.Runtime() })
		return must(w.Dispatch(t.Context(), d)).Result
	}
	second.broken.Store(true)
	if result := call("refused", second); result.Error == nil {
		t.Fatalf("the broken runtime gave %+v", result)
	}
	sandboxtest.Eventually(t, "it is no longer offered", func() bool { return others() == 0 })
	if result := call("other", first); result.Error != nil {
		t.Errorf("the first runtime gave %+v", result.Error)
	}
	second.broken.Store(false)
	sandboxtest.Eventually(t, "it is offered again", func() bool { return others() == 1 })
	if result := call("mended", second); result.Error != nil {
		t.Errorf("the mended runtime gave %+v", result.Error)
	}
}
