package egress

import (
	"context"
	"net"
	"sync"
)

// callListener has at most maxConnections open, and closes them when the call
// ends. Further ones wait in the kernel's backlog.
type callListener struct {
	net.Listener
	call  context.Context
	slots chan struct{}
}

func newCallListener(call context.Context, listener net.Listener) *callListener {
	return &callListener{Listener: listener, call: call, slots: make(chan struct{}, maxConnections)}
}

func (l *callListener) Accept() (net.Conn, error) {
	select {
	case l.slots <- struct{}{}:
	case <-l.call.Done():
		return nil, net.ErrClosed
	}
	conn, err := l.Listener.Accept()
	if err != nil {
		<-l.slots
		return nil, err
	}
	stop := context.AfterFunc(l.call, func() { conn.Close() })
	return &toolConn{Conn: conn, release: sync.OnceFunc(func() {
		stop()
		<-l.slots
	})}, nil
}

type toolConn struct {
	net.Conn
	release func()
}

func (c *toolConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}

func (c *toolConn) CloseWrite() error { return closeWrite(c.Conn) }

// closeWrite tells the peer that no more is coming, and lets it still answer where it can.
func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
