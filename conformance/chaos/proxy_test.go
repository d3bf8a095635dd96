package chaos_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/contracts/problem"
)

// usualErrorRate is the share of exchanges that a proxy spoils between faults.
const usualErrorRate = 0.02

// proxy stands between the client and a gateway, as a faulty load balancer would.
type proxy struct {
	address  string
	upstream *part
	server   *http.Server
	// errorRate is the share of exchanges that it spoils.
	errorRate atomic.Value

	answeredUnsent, answeredSent, hungUp, cut atomic.Int64
}

type foreignReply struct {
	status                        int
	contentType, retryAfter, body string
}

var foreignReplies = []foreignReply{
	{status: 200},
	{status: 200, contentType: "text/html", body: "<html>Sign in</html>"},
	{status: 200, contentType: "application/json", body: `{}`},
	{status: 200, contentType: "application/json", body: `{"id": "another", "state": "not_started"}`},
	{status: 302},
	{status: 401, contentType: "application/json", body: `{"code": "unauthenticated"}`},
	{status: 404, contentType: "text/plain", body: "no such upstream"},
	{status: 404, contentType: problem.ContentType, body: `{"title": "Not Found", "status": 404, "code": "no_route"}`},
	{status: 413, contentType: "text/html", body: "<html>Too large</html>"},
	{status: 429},
	{status: 429, retryAfter: "1"},
	{status: 429, retryAfter: "60"}, // longer than the client waits
	{status: 503},
}

func startProxy(t *testing.T, upstream *part) *proxy {
	p := &proxy{address: fmt.Sprint("127.0.0.1:", cluster.FreePort()), upstream: upstream}
	p.errorRate.Store(0.0)
	p.listen()
	t.Cleanup(func() { p.server.Close() })
	return p
}

func (p *proxy) listen() {
	p.server = &http.Server{Handler: p}
	go p.server.Serve(must(net.Listen("tcp", p.address)))
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	spoiled := rand.Float64() < p.errorRate.Load().(float64)
	if spoiled && rand.IntN(4) == 0 {
		p.answeredUnsent.Add(1)
		answerAsProxy(w)
		return
	}
	response, body, err := p.forward(r)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	if spoiled && rand.IntN(2) == 0 {
		p.answeredSent.Add(1)
		answerAsProxy(w)
		return
	}
	if spoiled && rand.IntN(2) == 0 {
		p.hungUp.Add(1)
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), response.Header)
	if spoiled {
		p.cut.Add(1)
		body = body[:len(body)/2]
	}
	w.WriteHeader(response.StatusCode)
	w.Write(body)
}

func (p *proxy) forward(r *http.Request) (*http.Response, []byte, error) {
	sent, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, nil, err
	}
	request := must(
		http.NewRequestWithContext(r.Context(), r.Method, p.upstream.URL+r.RequestURI, bytes.NewReader(sent)),
	)
	request.Header = r.Header.Clone()
	response, err := p.upstream.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response, body, err
}

func answerAsProxy(w http.ResponseWriter) {
	reply := foreignReplies[rand.IntN(len(foreignReplies))]
	w.Header().Set("Content-Type", reply.contentType)
	if reply.retryAfter != "" {
		w.Header().Set("Retry-After", reply.retryAfter)
	}
	w.WriteHeader(reply.status)
	io.WriteString(w, reply.body)
}

func spoilExchanges(_ *world, gateway *part, length time.Duration, _ *rand.Rand) {
	gateway.proxy.errorRate.Store(0.7)
	time.Sleep(length)
	gateway.proxy.errorRate.Store(usualErrorRate)
}

// refuseConnections also closes the open ones.
func refuseConnections(_ *world, gateway *part, length time.Duration, _ *rand.Rand) {
	must(0, gateway.proxy.server.Close())
	time.Sleep(length)
	gateway.proxy.listen()
}
