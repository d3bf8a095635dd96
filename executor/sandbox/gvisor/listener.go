package gvisor

import (
	"context"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/executor/sandbox/internal/streams"
)

// listener accepts the connections that relay.py has accepted at one address. It asks on channel for
// one at a time, so a job cannot make the executor hold more connections than its service takes.
type listener struct {
	channel *net.UnixConn
	address netip.AddrPort
	closed  <-chan struct{}
	close   context.CancelFunc
}

// newListener gives the supervisor its end of the channel.
func newListener(control *net.UnixConn, address netip.AddrPort) (*listener, error) {
	channel, err := connect(control, (*streams.Streams).Socket)
	if err != nil {
		return nil, err
	}
	open, cancel := context.WithCancel(context.Background())
	return &listener{channel, address, open.Done(), cancel}, nil
}

// Accept waits until Close once the sandbox has ended, as it would for a listener of this machine.
func (l *listener) Accept() (net.Conn, error) {
	if _, err := l.channel.Read(make([]byte, 1)); err == nil {
		if conn, err := connect(l.channel, (*streams.Streams).StreamSocket); err == nil {
			return conn, nil
		}
	}
	// The job's connections are then refused, and are not left waiting.
	l.channel.Close()
	<-l.closed
	return nil, net.ErrClosed
}

func (l *listener) Close() error {
	l.close()
	return l.channel.Close()
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.address) }

// connect makes a pair of sockets, and sends one of them into the sandbox.
func connect(through *net.UnixConn, pair func(*streams.Streams) (*net.UnixConn, error)) (*net.UnixConn, error) {
	var ends streams.Streams
	defer ends.CloseFar()
	near, err := pair(&ends)
	if err != nil {
		return nil, err
	}
	if err := sendFiles(through, ends.Far); err != nil {
		near.Close()
		return nil, err
	}
	return near, nil
}

// sendFiles sends each in a message of its own. It is the one way into gVisor that every runsc has.
func sendFiles(through *net.UnixConn, files []*os.File) error {
	for _, file := range files {
		if _, _, err := through.WriteMsgUnix([]byte{0}, unix.UnixRights(int(file.Fd())), nil); err != nil {
			return err
		}
	}
	return nil
}
