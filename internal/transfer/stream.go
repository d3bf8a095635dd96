package transfer

import (
	"io"
	"net/http"
	"time"
)

// Body is a request's body of any size. In place of WithDeadlines' minute for
// the whole, its peer gets 30 s for each 256 KiB. The time between reads does not count.
func Body(w http.ResponseWriter, r *http.Request) io.Reader {
	return &pacedBody{body: r.Body, connection: http.NewResponseController(w), left: r.ContentLength}
}

type pacedBody struct {
	body       io.Reader
	connection *http.ResponseController
	left       int64
	// waited is how long the peer has taken over the current piece, of which it has sent read bytes.
	waited time.Duration
	read   int
}

func (b *pacedBody) Read(buffer []byte) (int, error) {
	if b.left == 0 { // a deadline would now cancel the request
		return 0, io.EOF
	}
	began := time.Now()
	_ = b.connection.SetReadDeadline(began.Add(writeTimeout - b.waited))
	n, err := b.body.Read(buffer)
	b.left, b.read, b.waited = b.left-int64(n), b.read+n, b.waited+time.Since(began)
	if b.read >= writeBytes {
		b.read, b.waited = 0, 0
	}
	return n, err
}

// Copy is io.Copy in pieces that suit a large file.
func Copy(to io.Writer, from io.Reader) (int64, error) {
	// The wrappers hide the methods that would copy in smaller pieces.
	return io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, writeBytes))
}
