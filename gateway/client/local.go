package client

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"

	"github.com/qilbee-tools/platform/contracts"
)

// Local returns a client of an API in this process, for a front end such as MCP or the console. It has no
// authority but its token's. The API limits failed sign-ins by address, so it is told peer, the user's own.
func Local(api http.Handler, peer, token string) (*Client, error) {
	return New(Config{URL: "http://local", Token: token, Transport: localTransport{api, peer, true}})
}

// Embedded returns a client of an API in this process that knows its caller. Unlike
// Local's, its methods return as soon as their context ends, even while the API commits.
func Embedded(api http.Handler) *Client {
	c, _ := New(
		Config{URL: "http://local", Transport: localTransport{api: api}},
	) // only a URL or a scope can be invalid
	return c
}

// CheckKey is Me in one attempt, for a key that may be a guess. Retries would multiply each guess.
func (c *Client) CheckKey(ctx context.Context) (contracts.Principal, error) {
	once := *c
	once.config.Patience = 0
	return once.Me(ctx)
}

// localTransport behaves as a connection would: the reply is read as the API writes
// it, and ending the context or closing the reply's body is a hang-up.
type localTransport struct {
	api  http.Handler
	peer string
	// inline has a request for one document served on its caller's goroutine, which is cheaper.
	inline bool
}

func (t localTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	body := cmp.Or(request.Body, io.ReadCloser(http.NoBody))
	if err := request.Context().Err(); err != nil {
		_ = body.Close()
		return nil, err
	}
	served := request.Clone(request.Context())
	served.RemoteAddr, served.Body = t.peer, body
	reply := &localReply{
		header: http.Header{}, started: make(chan struct{}),
		response: http.Response{ContentLength: -1, Request: request},
	}
	if t.inline && request.Header.Get("Accept") == "" { // only a stream's request has that header
		return t.buffer(served, reply)
	}
	return t.stream(served, reply)
}

func (t localTransport) buffer(request *http.Request, reply *localReply) (*http.Response, error) {
	whole := new(bytes.Buffer)
	reply.body = whole
	if err := reply.serve(t.api, request); err != nil {
		return nil, err
	}
	reply.response.Body, reply.response.ContentLength = io.NopCloser(whole), int64(whole.Len())
	return &reply.response, nil
}

func (t localTransport) stream(request *http.Request, reply *localReply) (*http.Response, error) {
	ctx, hangUp := context.WithCancel(request.Context())
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	reply.body, reply.response.Body = writer, localBody{reader, hangUp}
	go func() { writer.CloseWithError(reply.serve(t.api, request.WithContext(ctx))) }()
	select {
	case <-reply.started:
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil { // what the API says to a peer that has gone is no answer
		return nil, err
	}
	return &reply.response, nil
}

type localBody struct {
	io.Reader
	hangUp context.CancelFunc
}

func (b localBody) Close() error {
	b.hangUp()
	return nil
}

// localReply is an http.ResponseWriter with no buffer of its own, and so with nothing to flush but its header.
type localReply struct {
	body    io.Writer
	header  http.Header
	written int64

	// response is complete once started is closed.
	response http.Response
	start    sync.Once
	started  chan struct{}
}

// serve returns why the reply is not whole, if it is not.
func (r *localReply) serve(api http.Handler, request *http.Request) (cut error) {
	defer func() {
		_ = request.Body.Close()
		r.Flush()
		if cause := recover(); cause != nil {
			cut = fmt.Errorf("the reply was cut: %v", cause)
		} else if r.written < r.response.ContentLength {
			cut = io.ErrUnexpectedEOF
		}
		if err := request.Context().Err(); err != nil {
			cut = err
		}
	}()
	api.ServeHTTP(r, request)
	return nil
}

func (r *localReply) Header() http.Header { return r.header }

func (r *localReply) WriteHeader(status int) {
	r.start.Do(func() {
		r.response.StatusCode, r.response.Header = status, r.header.Clone()
		if length, err := strconv.ParseInt(r.header.Get("Content-Length"), 10, 64); err == nil {
			r.response.ContentLength = length
		}
		close(r.started)
	})
}

func (r *localReply) Flush() { r.WriteHeader(http.StatusOK) }

func (r *localReply) Write(piece []byte) (int, error) {
	r.Flush()
	n, err := r.body.Write(piece)
	r.written += int64(n)
	return n, err
}
