package egress

import (
	"context"
	"net"
	"sync"
)

// callListener takes one of the call's slots for each connection, and closes them
// when the call ends. Further ones wait, all but the first in the kernel's backlog.
type callListener struct {
	net.Listener
	call  context.Context
	slots chan struct{}
}

func (p *Proxy) limit(call context.Context, listener net.Listener) *callListener {
	p.served.Store(true)
	context.AfterFunc(call, func() { listener.Close() })
	return &callListener{Listener: listener, call: call, slots: p.slots}
}

// accept handles each connection until the call ends, and waits for the handlers.
func (p *Proxy) accept(call context.Context, listener net.Listener, handle func(net.Conn)) {
	defer listener.Close()
	limited := p.limit(call, listener)
	var handlers sync.WaitGroup
	for conn, err := limited.Accept(); err == nil; conn, err = limited.Accept() {
		handlers.Go(func() {
			defer conn.Close()
			handle(conn)
		})
	}
	handlers.Wait()
}

func (l *callListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	select {
	case l.slots <- struct{}{}:
	case <-l.call.Done():
		conn.Close()
		return nil, net.ErrClosed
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
