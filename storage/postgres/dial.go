package postgres

import (
	"context"
	"errors"
	"net"
	"os"
	"time"
)

// socketTimeout is how long the server may leave a read or a write waiting.
const socketTimeout = 15 * time.Second

// deadlineDialer gives connections socket deadlines. lib/pq sets none, so a
// stalled connection would hold its caller however its context ended.
type deadlineDialer struct {
	// onTimeout is called when a read times out.
	onTimeout func()
}

func (d deadlineDialer) Dial(network, address string) (net.Conn, error) {
	return d.DialTimeout(network, address, socketTimeout)
}

func (d deadlineDialer) DialTimeout(network, address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return d.DialContext(ctx, network, address)
}

func (d deadlineDialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: socketTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return deadlineConn{conn, d.onTimeout}, nil
}

type deadlineConn struct {
	net.Conn
	onTimeout func()
}

func (c deadlineConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(socketTimeout)); err != nil {
		return 0, err
	}
	n, err := c.Conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.onTimeout()
	}
	return n, err
}

func (c deadlineConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(socketTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
