package chaos_test

import (
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts/problem"
)

// usualSpoilRate is the share of exchanges that a proxy spoils between faults.
const usualSpoilRate = 0.02

// The ways to spoil an exchange, as events of the ledger.
const (
	answeredUnsent = "proxy-answered-before-forwarding"
	answeredSent   = "proxy-answered-after-forwarding"
	hungUp         = "proxy-lost-reply"
	cutShort       = "proxy-cut-reply"
	dropped        = "wire-dropped-exchange"
)

var spoilings = []string{answeredUnsent, answeredSent, hungUp, cutShort}

// proxy acts as a faulty load balancer would. It is in the gateway's process, which spares each call a hop.
type proxy struct {
	next   http.Handler
	ledger ledger
}

func (p proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if rand.Float64() >= turned.Load().Spoil {
		p.next.ServeHTTP(w, r)
		return
	}
	how, reply := spoilings[rand.IntN(len(spoilings))], httptest.NewRecorder()
	p.ledger.note(how, "", "")
	if how != answeredUnsent {
		p.next.ServeHTTP(reply, r)
	}
	switch how {
	case hungUp:
		panic(http.ErrAbortHandler)
	case cutShort:
		maps.Copy(w.Header(), reply.Header())
		w.Header().Set("Content-Length", strconv.Itoa(reply.Body.Len()))
		w.WriteHeader(reply.Code)
		w.Write(reply.Body.Next(reply.Body.Len() / 2))
	default:
		answerAsProxy(w)
	}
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
	{status: 502},
	{status: 503},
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

// wire loses and delays the exchanges with a part.
type wire struct {
	next   http.Handler
	ledger ledger
}

func (i wire) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	k := turned.Load()
	if k.LostRequests+k.LostReplies == 0 && k.Delay == 0 {
		i.next.ServeHTTP(w, r)
		return
	}
	i.lose(k.LostRequests)
	time.Sleep(rand.N(k.Delay + 1))
	reply := httptest.NewRecorder()
	i.next.ServeHTTP(reply, r)
	time.Sleep(rand.N(k.Delay + 1))
	i.lose(k.LostReplies)
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	reply.Body.WriteTo(w)
}

func (i wire) lose(share float64) {
	if rand.Float64() < share {
		i.ledger.note(dropped, "", "")
		panic(http.ErrAbortHandler)
	}
}
