package client

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/internal/tracing"
)

const maxReplyBytes = 128 << 20

// errForeign means that a successful response is not Qilbee's answer to the request.
var errForeign = errors.New("the response is not Qilbee's")

// send makes a request, and repeats it while its failure is transient.
func send[Reply any](ctx context.Context, c *Client, method, target string, message any) (Reply, error) {
	r, err := newRequest(method, target, message)
	if err != nil {
		return *new(Reply), err
	}
	return retry[Reply](ctx, c, r)
}

func get[Reply any](ctx context.Context, c *Client, target string) (Reply, error) {
	return send[Reply](ctx, c, http.MethodGet, target, nil)
}

func put[Reply any](ctx context.Context, c *Client, target string, message any) (Reply, error) {
	return send[Reply](ctx, c, http.MethodPut, target, message)
}

func post[Reply any](ctx context.Context, c *Client, target string, message any) (Reply, error) {
	return send[Reply](ctx, c, http.MethodPost, target, message)
}

// poll reads something that a server has accepted, and lets the server wait for it to change.
// No refusal undoes the acceptance, so any error is contracts.OutcomeUnknown.
func poll[Reply any](ctx context.Context, c *Client, target string, wait time.Duration) (Reply, error) {
	r, _ := newRequest(http.MethodGet, target+waitQuery(wait), nil) // only a message can be invalid
	r.polling = true
	return retry[Reply](ctx, c, r)
}

// failure is how one attempt failed.
type failure struct {
	*contracts.Error
	// unsent is whether the attempt is known not to have left this process.
	unsent bool
	// progressed is whether it got further than any before it, which renews the client's patience.
	progressed bool
}

// attempt makes one exchange whose reply is a JSON document.
func attempt[Reply any](ctx context.Context, c *Client, r request) (Reply, *failure) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	var reply Reply
	header := http.Header{"Content-Type": {"application/json"}}
	failed := c.exchange(ctx, r, header, bytes.NewReader(r.body), func(response *http.Response) error {
		return decode(r, response, &reply)
	})
	if failed != nil {
		return *new(Reply), failed
	}
	return reply, nil
}

func decode[Reply any](r request, response *http.Response, reply *Reply) error {
	body, err := readAll(response)
	if err == nil && (strictjson.UnmarshalInPlace(body, reply) != nil || !r.recognizes(*reply, body)) {
		return errForeign
	}
	return err
}

// exchange sends a request once, and has read take a successful response. It fails with Qilbee's own refusal,
// with contracts.Unavailable if there was never a connection, and otherwise with contracts.OutcomeUnknown.
func (c *Client) exchange(
	ctx context.Context, r request, header http.Header, body io.Reader, read func(*http.Response) error,
) *failure {
	ctx, span := tracing.Start(ctx, "qilbee "+r.method, trace.SpanKindClient)
	defer span.End()
	var connected atomic.Bool
	onConnect := func(httptrace.GotConnInfo) { connected.Store(true) }
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: onConnect})
	outgoing, err := http.NewRequestWithContext(ctx, r.method, c.config.URL+r.target, body)
	if err != nil {
		return c.transportFailure(err, false)
	}
	if content, ok := body.(*uploadBody); ok {
		outgoing.ContentLength = content.size
	}
	outgoing.Header = header
	header.Set("Authorization", "Bearer "+c.config.Token)
	tracing.Inject(ctx, header)
	// Going to the transport itself means that no redirect can carry the key elsewhere.
	response, err := c.config.Transport.RoundTrip(outgoing)
	if err != nil {
		return c.transportFailure(err, connected.Load())
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusAccepted {
		return c.refusal(response)
	}
	switch err := read(response); {
	case errors.Is(err, errForeign):
		return c.foreign(response)
	case err != nil:
		return c.transportFailure(err, true)
	}
	return nil
}

func (c *Client) refusal(response *http.Response) *failure {
	body, err := readAll(response)
	if err != nil {
		return c.transportFailure(err, true)
	}
	if refusal, ok := problem.Recognize(response.StatusCode, response.Header, body); ok {
		return &failure{Error: refusal}
	}
	return c.foreign(response)
}

// foreign leaves the outcome unknown, since whatever made the response may have forwarded the request first.
func (c *Client) foreign(response *http.Response) *failure {
	message := fmt.Sprintf("%s answered %d %s, and not as a Qilbee server would",
		c.config.URL, response.StatusCode, http.StatusText(response.StatusCode))
	return &failure{Error: &contracts.Error{
		Code: contracts.OutcomeUnknown, Message: message, RetryAfter: problem.RetryAfter(response.Header),
	}}
}

func (c *Client) transportFailure(err error, connected bool) *failure {
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		err = fmt.Errorf("%w; name a private authority's certificate in QILBEE_CA_FILE", err)
	}
	// Only the standard transport is known to say when it has connected.
	if _, standard := c.config.Transport.(*http.Transport); standard && !connected {
		message := fmt.Sprintf("cannot reach %s: %v", c.config.URL, err)
		return &failure{Error: &contracts.Error{Code: contracts.Unavailable, Message: message}, unsent: true}
	}
	message := fmt.Sprintf("no complete answer from %s: %v", c.config.URL, err)
	return &failure{Error: &contracts.Error{Code: contracts.OutcomeUnknown, Message: message}}
}

func readAll(response *http.Response) ([]byte, error) {
	// The length is only a hint, since a caller's own transport may not set it.
	body := bytes.NewBuffer(make([]byte, 0, min(max(response.ContentLength, 0), maxReplyBytes)+bytes.MinRead))
	_, err := body.ReadFrom(io.LimitReader(response.Body, maxReplyBytes))
	return body.Bytes(), err
}
