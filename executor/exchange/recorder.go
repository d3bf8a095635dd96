package exchange

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/qilbee-tools/platform/contracts"
)

var errTooLarge = errors.New("the call's requests and replies are over a case's limit of " +
	contracts.FormatBytes(contracts.MaxExchangeBytes))

// Recorder keeps a copy of a call's requests and replies as they pass. Replies stream. Past a limit it stops
// copying, and the call goes on.
type Recorder struct {
	replacements map[string]string

	mu       sync.Mutex
	captures []*capture
	size     int
	// err says why the call cannot be a case.
	err error
}

// capture is an exchange as it was on the wire.
type capture struct {
	method         string
	target         target
	request, reply message
	status         int
	// failure is the exchange's error. It is a timeout until there is a reply.
	failure string
}

type message struct {
	header http.Header
	body   []byte
}

// NewRecorder takes texts that must not be recorded, as keys, each with the text that is to stand for it.
func NewRecorder(replacements map[string]string) *Recorder {
	return &Recorder{replacements: replacements}
}

// Wrap records what passes to and from next.
func (r *Recorder) Wrap(next http.RoundTripper) http.RoundTripper { return recording{r, next} }

// Exchanges gives what was recorded, in the order of the requests and with no credentials,
// or says why that cannot be a case. The list is never nil.
func (r *Recorder) Exchanges() ([]contracts.Exchange, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return nil, r.err
	}
	s, room := newScrubber(r.replacements), contracts.MaxExchangeBytes
	exchanges := make([]contracts.Exchange, len(r.captures))
	for i, captured := range r.captures {
		c := *captured
		for _, m := range []*message{&c.request, &c.reply} {
			var err error
			if m.body, err = decompress(m.header, m.body, room); err != nil {
				return nil, fmt.Errorf("a body of exchange %d cannot be read: %w", i+1, err)
			}
			if room -= len(m.body); room < 0 {
				return nil, errTooLarge
			}
		}
		exchanges[i] = contracts.Exchange{Request: s.request(c), Response: s.response(c)}
	}
	if err := s.checkNoSecretIsLeft(exchanges); err != nil {
		return nil, err
	}
	if err := (contracts.Conditions{HTTP: exchanges}).Check(); err != nil {
		return nil, err
	}
	return exchanges, nil
}

// keep makes a change that takes size bytes, unless the recording has failed or now does.
func (r *Recorder) keep(size int, change func()) (isKept bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.size += size; r.err == nil && r.size > contracts.MaxExchangeBytes {
		r.err = errTooLarge
	}
	if r.err == nil {
		change()
	}
	return r.err == nil
}

type recording struct {
	*Recorder
	next http.RoundTripper
}

func (r recording) RoundTrip(request *http.Request) (*http.Response, error) {
	c := &capture{method: request.Method, target: newTarget(request.URL), failure: contracts.ExchangeTimeout}
	r.keep(len(c.target.String())+headerSize(request.Header), func() {
		c.request.header = request.Header.Clone()
		if r.captures = append(r.captures, c); len(r.captures) > contracts.MaxExchanges {
			r.err = fmt.Errorf("the call made more requests than a case's limit of %d", contracts.MaxExchanges)
		}
	})
	ctx := request.Context()
	request = request.Clone(ctx)
	accepted := request.Header.Get("Accept-Encoding")
	if strings.Contains(accepted, "br") || strings.Contains(accepted, "zstd") {
		request.Header.Set("Accept-Encoding", "identity") // a reply in those could not be scrubbed
	}
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = r.readAhead(request.Body, &c.request)
	}

	reply, err := r.next.RoundTrip(request)
	if err != nil {
		r.keep(0, func() { c.failure = failureOf(ctx, err) })
		return nil, err
	}
	if reply.StatusCode == http.StatusSwitchingProtocols {
		r.keep(0, func() { r.err = errors.New("the call switched a connection from HTTP to another protocol") })
		return reply, nil
	}
	r.keep(headerSize(reply.Header), func() {
		c.status, c.reply.header, c.failure = reply.StatusCode, reply.Header.Clone(), ""
	})
	reply.Body = copyingBody{reply.Body, r.Recorder, &c.reply, func(err error) {
		if ctx.Err() == nil { // otherwise the tool stopped reading, and what it read is its reply
			c.failure = failureOf(ctx, err)
		}
	}}
	return reply, nil
}

// readAhead copies a request's body before it is sent, since a host may answer without reading it all.
// Past the limit, the rest streams.
func (r *Recorder) readAhead(body io.ReadCloser, into *message) io.ReadCloser {
	var ahead []byte
	rest, buffer := io.Reader(body), make([]byte, 32<<10)
	for isKept := true; isKept; {
		n, err := body.Read(buffer)
		ahead = append(ahead, buffer[:n]...)
		isKept = r.keep(n, func() { into.body = ahead })
		if err != nil {
			rest, isKept = endedReader{err}, false
		}
	}
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(ahead), rest), body}
}

type endedReader struct{ err error }

func (r endedReader) Read([]byte) (int, error) { return 0, r.err }

func failureOf(ctx context.Context, err error) string {
	if failure, ok := errors.AsType[net.Error](err); ctx.Err() != nil || (ok && failure.Timeout()) {
		return contracts.ExchangeTimeout
	}
	return contracts.ExchangeReset
}

func headerSize(header http.Header) (size int) {
	for name := range header {
		size += len(name) + len(headerValue(header, name))
	}
	return size
}

// copyingBody adds what is read from it to a message.
type copyingBody struct {
	io.ReadCloser
	recorder *Recorder
	into     *message
	failed   func(error)
}

func (b copyingBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	b.recorder.keep(n, func() {
		b.into.body = append(b.into.body, buffer[:n]...)
		if err != nil && !errors.Is(err, io.EOF) {
			b.failed(err)
		}
	})
	return n, err
}
