package egress

import (
	"io"
	"net"
	"net/http"
	"sync"
)

// tunnel answers a CONNECT, and relays bytes both ways until both sides are done.
func tunnel(w http.ResponseWriter, upstream net.Conn) {
	tool, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer tool.Close()
	if _, err := io.WriteString(tool, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	relay := func(to net.Conn, from io.Reader) {
		if _, err := io.Copy(to, from); err != nil || closeWrite(to) != nil {
			tool.Close()
			upstream.Close()
		}
	}
	// The tool may have sent its first bytes along with the request.
	early := io.LimitReader(buffered, int64(buffered.Reader.Buffered()))
	var sending sync.WaitGroup
	sending.Go(func() { relay(upstream, io.MultiReader(early, tool)) })
	relay(tool, upstream)
	sending.Wait()
}
