// Package egress is the proxy of one call: the only way out of its sandbox,
// and only to the hosts that its profile lists.
package egress

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// The tool is untrusted, and the proxy's memory and sockets are the executor's.
const (
	maxConnections = 128
	maxHeaderBytes = 64 << 10
	headerTimeout  = 30 * time.Second
	dialTimeout    = 20 * time.Second
)

// silent keeps what a tool sends, which may hold a secret, out of the executor's log.
var silent = log.New(io.Discard, "", 0)

type resolver func(ctx context.Context, name string) ([]netip.Addr, error)

type proxy struct {
	hosts            []string
	resolve          resolver
	reached, refused hostSet
}

// Serve proxies CONNECT and plain HTTP to hosts, which are in the form of
// contracts.CleanHost. When ctx ends it closes the listener and every
// connection, waits for them, and returns where the tool asked to connect.
func Serve(ctx context.Context, listener net.Listener, hosts []string) contracts.Traffic {
	p := &proxy{hosts: hosts, resolve: func(ctx context.Context, name string) ([]netip.Addr, error) {
		return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	}}
	return p.serve(ctx, listener)
}

func (p *proxy) serve(ctx context.Context, listener net.Listener) contracts.Traffic {
	// The server forgets a hijacked connection, so handlers are counted as well.
	var active sync.WaitGroup
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			active.Add(1)
			defer active.Done()
			p.handle(ctx, w, r)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				active.Add(1)
			case http.StateHijacked, http.StateClosed:
				active.Done()
			default:
			}
		},
		MaxHeaderBytes:               maxHeaderBytes,
		ReadHeaderTimeout:            headerTimeout,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     silent,
	}
	// An idle connection would hold a slot that a busy one is waiting for.
	server.SetKeepAlivesEnabled(false)
	context.AfterFunc(ctx, func() { server.Close() })
	_ = server.Serve(newCallListener(ctx, listener)) // a broken listener only leaves the tool without a network
	<-ctx.Done()
	active.Wait()
	return contracts.Traffic{Reached: p.reached.sorted(), Refused: p.refused.sorted()}
}

func (p *proxy) handle(call context.Context, w http.ResponseWriter, r *http.Request) {
	host, denied := p.target(r)
	if denied != nil {
		denied.send(w)
		return
	}
	upstream, denied := p.connect(call, host)
	if denied != nil {
		denied.send(w)
		return
	}
	defer upstream.Close()
	defer context.AfterFunc(call, func() { upstream.Close() })()
	if r.Method == http.MethodConnect {
		tunnel(w, upstream)
	} else {
		forward(w, r, host, upstream)
	}
}
