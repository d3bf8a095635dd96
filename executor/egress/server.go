package egress

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
)

// silent keeps what a tool sends, which may hold a secret, out of the executor's log.
var silent = log.New(io.Discard, "", 0)

// serveProxy serves clients that use the proxy variables.
func (p *Proxy) serveProxy(call context.Context, listener net.Listener) {
	defer listener.Close()
	// An idle connection would hold a slot that a busy one is waiting for.
	const keepAlive = false
	serveHTTP(call, p.limit(call, listener), keepAlive, func(w http.ResponseWriter, r *http.Request) {
		host, denied := p.target(r)
		if denied != nil {
			denied.send(w)
			return
		}
		remote, denied := p.connect(call, host)
		if denied != nil {
			denied.send(w)
			return
		}
		l := p.newLink(call, []string{host}, remote)
		defer l.close()
		if r.Method != http.MethodConnect {
			l.proxied = true
			l.forward(w, r)
			return
		}
		tool, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer tool.Close()
		// The tool may have sent its first bytes along with the request.
		early, _ := buffered.Peek(buffered.Reader.Buffered())
		if _, err := io.WriteString(tool, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
			return
		}
		if peeked := (&peekedConn{Conn: tool, ahead: early}); p.readsTLS(host) {
			l.carry(peeked)
		} else {
			l.tunnel(peeked) // even plain HTTP, since the tool asked for a tunnel
		}
	})
}

// serveDirect serves a client that dialled the address of a granted host.
func (p *Proxy) serveDirect(call context.Context, tool net.Conn, hosts []string) {
	remote, denied := p.connect(call, hosts[0])
	if denied != nil {
		p.hints.add(denied.reason) // the tool sees only a closed connection
		return
	}
	l := p.newLink(call, hosts, remote)
	defer l.close()
	l.carry(&peekedConn{Conn: tool})
}

// serveHTTP returns once the listener has failed, and all its connections are done with.
func serveHTTP(call context.Context, listener net.Listener, keepAlive bool, handle http.HandlerFunc) {
	// The server forgets a hijacked connection, so handlers are counted as well.
	var active sync.WaitGroup
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			active.Add(1)
			defer active.Done()
			handle(w, r)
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
		BaseContext:                  func(net.Listener) context.Context { return call },
		MaxHeaderBytes:               maxHeaderBytes,
		ReadHeaderTimeout:            headerTimeout,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     silent,
	}
	server.SetKeepAlivesEnabled(keepAlive)
	_ = server.Serve(listener) // a broken listener only leaves the tool without a network
	active.Wait()
}

// oneConn is a listener that gives one connection, and then fails.
type oneConn struct {
	net.Conn
	taken bool
}

func (l *oneConn) Accept() (net.Conn, error) {
	if l.taken {
		return nil, net.ErrClosed
	}
	l.taken = true
	return l.Conn, nil
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.LocalAddr() }
