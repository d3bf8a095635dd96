package client

import (
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"
	"time"
)

// watchSilence returns a context that ends when the timer runs out. A stream has no other time limit.
func watchSilence(ctx context.Context, limit time.Duration) (_ context.Context, _ *time.Timer, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(limit, func() { cancel(fmt.Errorf("nothing moved for %v", limit)) })
	return ctx, timer, func() {
		timer.Stop()
		cancel(nil)
	}
}

// receive makes one attempt at a response of any length, which must have the media type that the header accepts.
func (c *Client) receive(ctx context.Context, r request, header http.Header, read func(io.Reader) error) *failure {
	ctx, silence, stop := watchSilence(ctx, r.timeout)
	defer stop()
	return c.exchange(ctx, r, header, http.NoBody, func(response *http.Response) error {
		mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
		if mediaType != header.Get("Accept") {
			return errForeign
		}
		return read(watchedBody{response.Body, silence, r.timeout})
	})
}

// watchedBody counts only the time in a read as silence, since the caller may be slow too.
type watchedBody struct {
	body    io.Reader
	silence *time.Timer
	limit   time.Duration
}

func (b watchedBody) Read(buffer []byte) (int, error) {
	b.silence.Reset(b.limit)
	defer b.silence.Stop()
	return b.body.Read(buffer)
}
