package egress

import (
	"context"
	"errors"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/exchange"
)

// lingerTimeout is how long a request goes on after the tool has closed its side of the connection.
const lingerTimeout = 30 * time.Second

// forward answers one request that the proxy has read.
func (l *link) forward(w http.ResponseWriter, r *http.Request) {
	l.choose((&url.URL{Host: r.Host}).Hostname())
	if denied := l.check(r); denied != nil {
		l.hints.add(denied.reason)
		if r.Header.Get("Upgrade") != "" {
			l.refuseInCase("a case cannot hold a WebSocket or another upgrade")
		} else {
			l.outsideCase(l.host, denied.reason)
		}
		denied.send(w)
		return
	}
	if !l.proxied && !l.readsAll() {
		ctx, cancel := l.linger(r.Context())
		defer cancel()
		r = r.WithContext(ctx)
	}
	var transport http.RoundTripper = l
	if l.Recorder != nil {
		transport = l.Recorder.Wrap(l)
	}
	relay := httputil.ReverseProxy{
		Transport: transport,
		Rewrite:   l.rewrite,
		ModifyResponse: func(*http.Response) error {
			// Otherwise the server makes up whichever of these the host left out.
			w.Header()["Content-Type"], w.Header()["Date"] = nil, nil
			return nil
		},
		ErrorHandler:  l.fail,
		FlushInterval: -1,
		ErrorLog:      silent,
	}
	// A host may start to answer before it has read the whole body.
	_ = http.NewResponseController(w).EnableFullDuplex()
	relay.ServeHTTP(w, r)
}

// linger outlasts a request's context, which ends once the tool stops sending, though it may still await its answer.
func (l *link) linger(request context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(request))
	stop := context.AfterFunc(request, func() {
		defer cancel()
		select {
		case <-time.After(lingerTimeout):
		case <-l.call.Done():
		case <-ctx.Done():
		}
	})
	return ctx, func() {
		stop()
		cancel()
	}
}

// check refuses a request whose answer could not be masked, or held by a case.
func (l *link) check(r *http.Request) *denial {
	bound, upgrade := l.secrets.boundTo(l.host), r.Header.Get("Upgrade") != ""
	switch {
	case r.Method == http.MethodConnect:
		return deny(http.StatusMethodNotAllowed, "the proxy passes no CONNECT on to %s", l.host)
	case upgrade && l.Player != nil:
		return deny(http.StatusNotImplemented, "a case cannot answer a WebSocket or another upgrade to %s", l.host)
	case upgrade && (bound || l.Recorder != nil):
		const format = "the proxy refuses a WebSocket or another upgrade to %s while it records, " +
			"or while a secret is bound to that host; a secret granted with --raw-secret is not bound"
		return deny(http.StatusNotImplemented, format, l.host)
	case bound && echoesRequest(r.Method):
		return deny(http.StatusMethodNotAllowed, "the proxy refuses TRACE to %s, to which a secret is bound", l.host)
	}
	return nil
}

func (l *link) rewrite(request *httputil.ProxyRequest) {
	in, out := request.In, request.Out
	// Nothing else of the tool's URL is kept, so that the request line cannot name another host.
	out.URL = &url.URL{
		Scheme: "http", Host: l.authority(), Path: in.URL.Path, RawPath: in.URL.RawPath,
		RawQuery: in.URL.RawQuery, ForceQuery: in.URL.ForceQuery,
	}
	if l.secure {
		out.URL.Scheme = "https"
	}
	if l.proxied {
		out.Host = l.authority()
	}
	// ReverseProxy drops these to protect a back end, but here they are the tool's to send.
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, sent := in.Header[name]; sent {
			out.Header[name] = values
		}
	}
}

// RoundTrip takes a request as the tool made it, and gives the answer as the tool may see it.
func (l *link) RoundTrip(r *http.Request) (*http.Response, error) {
	to := destination{host: l.host, agreed: l.agrees(r), private: l.secure || contracts.IsLoopback(nameOf(l.host))}
	r = r.Clone(withoutValues{r.Context()})
	if err := l.secrets.fill(r, to); err != nil {
		return nil, err
	}
	switch {
	case l.Player != nil:
		return l.Player.RoundTrip(r)
	case l.secrets.boundTo(l.host):
		askForMaskable(r)
		response, err := l.send(r)
		if err != nil {
			return nil, err
		}
		return l.secrets.maskReply(response, l.host)
	case l.Recorder != nil:
		r.Header.Set("Accept-Encoding", "identity")
	}
	return l.send(r)
}

// fail never shows the text of an error from a host's connection, which may quote a secret.
func (l *link) fail(w http.ResponseWriter, _ *http.Request, err error) {
	w.Header().Set("Connection", "close")
	denied, isDenial := errors.AsType[*denial](err)
	switch {
	case isDenial:
		l.hints.add(denied.reason)
		l.outsideCase(l.host, denied.reason)
		http.Error(w, denied.reason, denied.status)
	case errors.Is(err, exchange.ErrUnexpected):
		http.Error(w, err.Error(), http.StatusBadGateway)
	case l.proxied && !l.readsAll():
		http.Error(w, l.host+" was reached, but gave no valid HTTP answer", http.StatusBadGateway)
	default:
		// The tool sees a broken connection, as it would with no proxy. A status could pass for the host's.
		panic(http.ErrAbortHandler)
	}
}

// withoutValues hides ReverseProxy's trace, which would pass 1xx replies on with their headers unmasked.
type withoutValues struct{ context.Context }

func (withoutValues) Value(any) any { return nil }
