package egress

import (
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"

	"github.com/qilbee-tools/platform/contracts"
)

// tunnel relays bytes both ways, unread, until both sides are done.
func (l *link) tunnel(tool *peekedConn) {
	remote := l.remote
	abort := func() {
		tool.Close()
		remote.Close()
	}
	defer context.AfterFunc(l.call, abort)()
	relay := func(to net.Conn, from io.Reader) {
		if _, err := io.Copy(to, from); err != nil || closeWrite(to) != nil {
			abort()
		}
	}
	var sending sync.WaitGroup
	sending.Go(func() {
		if tool.peek() == nil && l.noteUnread() != nil {
			abort()
			return
		}
		relay(remote, tool)
	})
	relay(tool, remote)
	sending.Wait()
}

// noteUnread journals the first bytes that go to a host unread.
func (l *link) noteUnread() error {
	l.noting.Lock()
	defer l.noting.Unlock()
	if slices.Contains(l.unread.sorted(), l.host) {
		return nil
	}
	if err := l.Journal(contracts.SentRequest{Method: http.MethodConnect, Host: l.host}); err != nil {
		l.hints.add(notJournalled(l.host).reason)
		return err
	}
	l.unread.add(l.host)
	return nil
}
