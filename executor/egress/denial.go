package egress

import (
	"fmt"
	"io"
	"net/http"
	"time"
)

// drainTimeout is how long a denied request may go on sending its body.
const drainTimeout = 5 * time.Second

// denial is the proxy's own answer to a request that it did not pass on.
type denial struct {
	status int
	reason string
}

// deny takes only clean hosts as arguments, since the reason goes unescaped into a status line.
func deny(status int, format string, hosts ...any) *denial {
	return &denial{status: status, reason: fmt.Sprintf(format, hosts...)}
}

func (d *denial) Error() string { return d.reason }

// send writes the status line by hand: it is all that Python shows of a failed CONNECT.
func (d *denial) send(w http.ResponseWriter) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, d.reason, d.status)
		return
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(drainTimeout))
	const format = "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\n" +
		"Content-Length: %d\r\nConnection: close\r\n\r\n%[2]s\n"
	fmt.Fprintf(conn, format, d.status, d.reason, len(d.reason)+1)
	// Closing with a body unread would reset the connection, and lose the answer.
	_ = closeWrite(conn)
	_, _ = io.Copy(io.Discard, conn)
}
