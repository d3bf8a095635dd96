package egress

import (
	"errors"
	"net"
	"os"
	"regexp"
	"sync"
	"time"
)

// protocol is what a connection's first bytes show.
type protocol int

const (
	otherProtocol protocol = iota
	httpProtocol
	tlsProtocol
	// noProtocol means that one side closed before either spoke.
	noProtocol
)

const (
	tlsHandshakeRecord = 0x16
	peekBytes          = 512
	// silenceTimeout is how long a tool may say nothing, where there is no host that could speak first.
	silenceTimeout = 5 * time.Second
)

// requestLine matches that of HTTP/1, or as much of it as has come.
var requestLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[A-Z-]{3,20} (/|\*|https?://)[^ \r\n]*( HTTP/1| [HTP/]*$|$)`)
})

// sniff waits until either side speaks. remote may be nil.
func sniff(tool, remote *peekedConn) protocol {
	longAgo := time.Unix(1, 0)
	var listening sync.WaitGroup
	var errRemote error
	if remote == nil {
		_ = tool.SetReadDeadline(time.Now().Add(silenceTimeout))
	} else {
		listening.Go(func() {
			errRemote = remote.peek()
			_ = tool.SetReadDeadline(longAgo)
		})
	}
	errTool := tool.peek()
	if remote != nil {
		_ = remote.SetReadDeadline(longAgo)
		listening.Wait()
		_ = remote.SetReadDeadline(time.Time{})
	}
	_ = tool.SetReadDeadline(time.Time{})

	switch {
	case remote != nil && len(remote.ahead) > 0:
		return otherProtocol
	case errTool != nil && (errRemote != nil || !errors.Is(errTool, os.ErrDeadlineExceeded)):
		return noProtocol
	case errTool == nil && tool.ahead[0] == tlsHandshakeRecord:
		return tlsProtocol
	case requestLine().Match(tool.ahead):
		return httpProtocol
	}
	return otherProtocol
}

// peekedConn gives again what was read ahead.
type peekedConn struct {
	net.Conn
	ahead []byte
}

// peek returns nil once something has been read ahead.
func (c *peekedConn) peek() error {
	for len(c.ahead) == 0 {
		buffer := make([]byte, peekBytes)
		n, err := c.Conn.Read(buffer)
		c.ahead = buffer[:n]
		if n == 0 && err != nil {
			return err
		}
	}
	return nil
}

func (c *peekedConn) Read(p []byte) (int, error) {
	if len(c.ahead) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.ahead)
	c.ahead = c.ahead[n:]
	return n, nil
}

func (c *peekedConn) CloseWrite() error { return closeWrite(c.Conn) }
