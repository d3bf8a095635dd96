package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
)

// link is one of a tool's connections, and the proxy's own to the same host.
type link struct {
	*Proxy
	call context.Context
	// host is the one that was dialled. The tool may show that it meant another of candidates, which share an address.
	host       string
	candidates []string
	// proxied is whether the tool asked for a plain URL through the proxy variables.
	proxied bool
	// secure is whether the proxy ended the tool's TLS, in which the tool gave serverName.
	secure     bool
	serverName string

	// remote is a connection to the host that has not been used, and client one that is in use for HTTP.
	remote *peekedConn
	client *http.ClientConn
}

func (p *Proxy) newLink(call context.Context, hosts []string, remote net.Conn) *link {
	l := &link{Proxy: p, call: call, host: hosts[0], candidates: hosts}
	if remote != nil {
		l.remote = &peekedConn{Conn: remote}
	}
	return l
}

// close closes the connection to the host.
func (l *link) close() {
	if l.remote != nil {
		l.remote.Close()
	}
	if l.client != nil {
		l.client.Close()
	}
	l.remote, l.client = nil, nil
}

// choose takes the candidate that has a name, if there is one.
func (l *link) choose(name string) {
	for _, host := range l.candidates {
		if strings.EqualFold(nameOf(host), name) && host != l.host {
			l.host = host
			if l.Player == nil {
				l.reached.add(host)
			}
		}
	}
}

// carry reads the tool's connection if it must and can, and otherwise passes it on.
func (l *link) carry(tool *peekedConn) {
	spoken := sniff(tool, l.remote)
	if spoken == tlsProtocol && l.readsTLS(l.candidates...) {
		decrypted, err := l.endTLS(tool)
		if err != nil {
			l.explainHandshake(err)
			return
		}
		tool = &peekedConn{Conn: decrypted}
		defer tool.Close()
		if l.remote != nil {
			_ = l.startTLS(l.call) // a request tries again, and is told the cause
		}
		spoken = sniff(tool, l.remote)
	}
	switch {
	case spoken == httpProtocol:
		const keepAlive = true
		serveHTTP(l.call, &oneConn{Conn: tool}, keepAlive, l.forward)
		return
	case spoken != noProtocol && l.readsAll():
		l.refuseInCase("the connection is not HTTP/1.1, so a case cannot hold it")
	case l.Player != nil:
		l.hints.add("the tool sent nothing on a connection to " + l.host + "; a case cannot speak first, as SMTP does")
	}
	if l.remote != nil {
		l.tunnel(tool)
	}
}

// refuseInCase notes a connection that can only be tested for real.
func (l *link) refuseInCase(reason string) {
	l.outsideCase(l.host, reason)
	if l.Player != nil {
		const hint = "%s: %s; an administrator can let cases without http reach it, with --live-eval"
		l.hints.add(fmt.Sprintf(hint, l.host, reason))
	}
}

// endTLS answers the tool's handshake. The certificate is for the host that it dialled, whatever name it gives.
func (l *link) endTLS(tool net.Conn) (net.Conn, error) {
	conn := tls.Server(tool, &tls.Config{
		NextProtos:             []string{"http/1.1"},
		SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			l.secure, l.serverName = true, hello.ServerName
			l.choose(hello.ServerName)
			l.candidates = nil
			return l.Trust.leaf(nameOf(l.host))
		},
	})
	return conn, conn.HandshakeContext(l.call)
}

// explainHandshake notes why the tool's TLS with the proxy failed.
func (l *link) explainHandshake(err error) {
	reason := "a client must offer HTTP/1.1, and trust the authorities in $SSL_CERT_FILE, not only a bundle of its own"
	if l.bundle() == nil {
		reason = "the executor has no authorities with which to verify the host, and needs a --ca-file"
	}
	l.hints.add(fmt.Sprintf("TLS with the proxy failed for %s; %s", l.host, reason))
	// A client that refuses the proxy could reach the host in a live call. One that just left may have been cancelled.
	left := []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE, net.ErrClosed, context.Canceled}
	if !slices.ContainsFunc(left, func(cause error) bool { return errors.Is(err, cause) }) {
		l.outsideCase(l.host, "TLS with the proxy failed")
	}
}

// agrees reports whether the host that was dialled, the TLS name and a request's Host header are the same (E7).
func (l *link) agrees(r *http.Request) bool {
	name := nameOf(l.host)
	// A client gives no TLS name for an address.
	named := strings.EqualFold(l.serverName, name) || (l.serverName == "" && net.ParseIP(name) != nil)
	return (named || !l.secure) && (strings.EqualFold(r.Host, l.host) || strings.EqualFold(r.Host, l.authority()))
}

// authority is the host as a URL has it.
func (l *link) authority() string {
	if l.secure {
		return strings.TrimSuffix(l.host, ":443")
	}
	return strings.TrimSuffix(l.host, ":80")
}
