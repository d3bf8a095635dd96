package transfer

import (
	"net/http"
	"slices"
	"time"
)

const (
	// bodyTimeout is how long a peer has to send a request's body.
	bodyTimeout = time.Minute
	// writeTimeout is how long a peer has to take each writeBytes of a reply. A slow
	// link can then fetch a reply of any size, and the wait before a reply does not count.
	writeTimeout = 30 * time.Second
	writeBytes   = 256 << 10
)

// WithDeadlines drops a peer that takes over a minute to send a body, or over
// 30 s to take the next 256 KiB of a reply. It needs no setting of the http.Server.
func WithDeadlines(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// With no body left to read, this deadline would cancel the request. The server lifts it at a body's end.
		if r.ContentLength != 0 {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
		}
		next.ServeHTTP(deadlineWriter{w}, r)
	})
}

type deadlineWriter struct{ http.ResponseWriter }

func (w deadlineWriter) Write(reply []byte) (written int, err error) {
	for piece := range slices.Chunk(reply, writeBytes) {
		// A writer that has no deadlines, such as a test's recorder, has no peer either.
		_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout))
		n, err := w.ResponseWriter.Write(piece)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// Unwrap is for http.ResponseController.
func (w deadlineWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
