package client

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"

	"github.com/qilbee-tools/platform/contracts"
)

// Local returns a client of an API in this process, for a front end such as MCP or the console. It has no
// authority but its token's. The API limits failed sign-ins by address, so it is told peer, the user's own.
func Local(api http.Handler, peer, token string) (*Client, error) {
	return New(Config{URL: "http://local", Token: token, Transport: localTransport{api, peer}})
}

// CheckKey is Me in one attempt, for a key that may be a guess. Retries would multiply each guess.
func (c *Client) CheckKey(ctx context.Context) (contracts.Principal, error) {
	once := *c
	once.config.Patience = 0
	return once.Me(ctx)
}

type localTransport struct {
	api  http.Handler
	peer string
}

func (t localTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	served := request.Clone(request.Context())
	served.RemoteAddr = t.peer
	served.Body = cmp.Or(request.Body, io.ReadCloser(http.NoBody))
	defer served.Body.Close()
	reply := &recorder{header: http.Header{}}
	t.api.ServeHTTP(reply, served)
	return &http.Response{
		StatusCode:    cmp.Or(reply.status, http.StatusOK),
		Header:        reply.header,
		Body:          io.NopCloser(reply),
		ContentLength: int64(reply.Len()),
		Request:       request,
	}, nil
}

type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) { r.status = status }
