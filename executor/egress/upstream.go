package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"

	"github.com/qilbee-tools/platform/contracts"
)

// send journals a request, and sends it once. Unlike a Transport, a ClientConn never tries again.
func (l *link) send(r *http.Request) (*http.Response, error) {
	if l.client == nil || l.client.Reserve() != nil {
		if err := l.openClient(r.Context()); err != nil {
			return nil, err
		}
	}
	note := contracts.SentRequest{Method: r.Method, Host: l.host, Path: r.URL.EscapedPath()}
	if err := l.Journal(note); err != nil {
		l.close()
		return nil, notJournalled(l.host)
	}
	return l.client.RoundTrip(r)
}

func notJournalled(host string) *denial {
	return deny(http.StatusServiceUnavailable, "a request to %s was not sent: the executor could not journal it", host)
}

func (l *link) openClient(ctx context.Context) (err error) {
	if l.remote == nil {
		l.close()
		conn, denied := l.connect(ctx, l.host)
		if denied != nil {
			return denied
		}
		l.remote = &peekedConn{Conn: conn}
		if l.secure {
			if err := l.startTLS(ctx); err != nil {
				return err
			}
		}
	}
	remote := l.remote
	transport := http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return remote, nil },
		DisableCompression:     true,
		DisableKeepAlives:      l.proxied,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
	if l.client, err = transport.NewClientConn(ctx, "http", l.host); err == nil {
		l.remote = nil
	}
	return err
}

// startTLS secures the unused connection to the host, or else closes it.
func (l *link) startTLS(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn := tls.Client(l.remote, &tls.Config{ServerName: nameOf(l.host), RootCAs: l.Trust.roots()})
	err := conn.HandshakeContext(ctx)
	if err == nil {
		l.remote = &peekedConn{Conn: conn}
		return nil
	}
	l.close()
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		const format = "the certificate of %s is not valid for it, or not from an authority in the executor's --ca-file"
		return deny(http.StatusBadGateway, format, l.host)
	}
	return deny(http.StatusBadGateway, "%s was reached, but TLS with it failed", l.host)
}
