package clients_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

const source = `import urllib.request

def post(tag: str, fail: bool = False) -> int:
    if tag:
        urllib.request.urlopen("%s/" + tag, data=b"")
    if fail:
        raise RuntimeError("after the effect")
    return 2**54 + 1
`

// world is a platform, and the service on which its tool has effects.
type world struct {
	*qilbeetest.Server
	mu      sync.Mutex
	effects map[string]int
	// held has a channel for each tag whose effect is not answered until that closes.
	held sync.Map
}

func newWorld(t *testing.T) *world {
	w := &world{Server: qilbeetest.Start(t, qilbeetest.Options{}), effects: map[string]int{}}
	service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		tag := r.URL.Path[1:]
		w.mu.Lock()
		w.effects[tag]++
		w.mu.Unlock()
		if held, ok := w.held.Load(tag); ok {
			<-held.(chan struct{})
		}
	}))
	t.Cleanup(service.Close)
	must(0, programs.Ship(t.Context(), w.Client, "post", contracts.EvaluationRequest{
		Tool: "post", Cases: []contracts.Case{{Input: []byte(`{"tag": ""}`), Succeeds: true}},
		Push: &contracts.PushRequest{
			Source: fmt.Sprintf(source, service.URL), Hosts: []string{service.Listener.Addr().String()}, Grant: true,
		},
	}))
	return w
}

func (w *world) count(tag string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.effects[tag]
}

func (w *world) expectEffects(t *testing.T, id string, want int) {
	t.Helper()
	_, _ = w.Client.Status(t.Context(), id, time.Minute) // until it has ended, if there is such a call
	if got := w.count(id); got != want {
		t.Errorf("the call had %d effects, want %d", got, want)
	}
}

// proxy stands between one client and the platform.
type proxy struct {
	*world
	t        *testing.T
	url, tag string
	steps    []step
	requests atomic.Int64
	server   atomic.Pointer[http.Server]
	platform atomic.Pointer[refserver.Platform]
}

// step is what a proxy does with one request.
type step func(p *proxy, w http.ResponseWriter, r *http.Request)

// newProxy with no steps does not listen.
func (w *world) newProxy(t *testing.T, tag string, steps []step) *proxy {
	p := &proxy{world: w, t: t, tag: tag, steps: steps, url: fmt.Sprint("http://127.0.0.1:", cluster.FreePort())}
	p.platform.Store(w.Platform)
	if len(steps) > 0 {
		p.listen()
	}
	return p
}

func (p *proxy) listen() {
	listener := must(new(net.ListenConfig).Listen(p.t.Context(), "tcp", p.url[len("http://"):]))
	server := &http.Server{Handler: p, ReadHeaderTimeout: time.Minute}
	p.server.Store(server)
	p.t.Cleanup(func() { server.Close() })
	go server.Serve(listener)
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/redirected" {
		p.t.Error("the client followed a redirect")
	}
	p.steps[min(int(p.requests.Add(1)), len(p.steps))-1](p, w, r)
}

func (p *proxy) forward(r *http.Request) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	p.platform.Load().ServeHTTP(reply, r)
	return reply
}

func pass(p *proxy, w http.ResponseWriter, r *http.Request) { p.platform.Load().ServeHTTP(w, r) }

func lose(p *proxy, _ http.ResponseWriter, r *http.Request) {
	p.forward(r)
	panic(http.ErrAbortHandler)
}

func cutShort(p *proxy, w http.ResponseWriter, r *http.Request) {
	body := p.forward(r).Body.Bytes()
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body[:len(body)/2])
}

// foreign forwards the request, and then answers as another product would.
func foreign(status int, mediaType, body string) step {
	return func(p *proxy, w http.ResponseWriter, r *http.Request) {
		p.forward(r)
		maps.Copy(w.Header(), http.Header{"Content-Type": {mediaType}, "Location": {"/redirected"}})
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func refuse(refusal error) step {
	return func(_ *proxy, w http.ResponseWriter, r *http.Request) { problem.From(refusal).ServeHTTP(w, r) }
}

// start makes a call that is still running when the reply comes, and returns how to let it end.
func (p *proxy) start(r *http.Request) (reply *httptest.ResponseRecorder, finish func()) {
	var request contracts.CallRequest
	must(0, json.NewDecoder(r.Body).Decode(&request))
	request.WaitMS = new(int64(0))
	body, held := must(json.Marshal(request)), make(chan struct{})
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	p.held.Store(p.tag, held)
	reply = p.forward(r)
	sandboxtest.Eventually(p.t, "the call has had its effect", func() bool { return p.count(p.tag) > 0 })
	return reply, func() { close(held) }
}

func leaveOpen(p *proxy, w http.ResponseWriter, r *http.Request) {
	reply, finish := p.start(r)
	finish()
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

// restart stops a server of the call's own with the request unanswered, and starts another on the same port.
func restart(p *proxy, _ http.ResponseWriter, r *http.Request) {
	stopped, cancel := context.WithCancel(context.Background())
	cancel()
	config := p.Config
	config.Roles = []refserver.Role{refserver.RoleGateway}
	p.platform.Store(must(refserver.New(config)))
	finish := func() {}
	if r.Method == http.MethodPut {
		sandboxtest.Eventually(p.t, "the server is ready", func() bool {
			return p.forward(
				httptest.NewRequestWithContext(r.Context(), http.MethodGet, "/readyz", nil),
			).Code == http.StatusOK
		})
		_, finish = p.start(r)
	}
	p.server.Load().Close()
	p.platform.Load().Shutdown(stopped)
	finish()
	next := must(refserver.New(config))
	p.t.Cleanup(func() { next.Shutdown(stopped) })
	p.platform.Store(next)
	p.listen()
}
