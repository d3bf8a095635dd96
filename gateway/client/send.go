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
}

// attempt makes one exchange. It fails with Qilbee's own refusal, with contracts.Unavailable
// if there was never a connection, and otherwise with contracts.OutcomeUnknown.
func attempt[Reply any](ctx context.Context, c *Client, r request) (Reply, *failure) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	var connected atomic.Bool
	onConnect := func(httptrace.GotConnInfo) { connected.Store(true) }
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: onConnect})

	var reply, none Reply
	got, err := c.exchange(ctx, r)
	if err != nil {
		return none, c.transportFailure(err, connected.Load())
	}
	status, body := got.status, got.body
	if status == http.StatusOK || status == http.StatusAccepted {
		if strictjson.UnmarshalInPlace(body, &reply) == nil && r.recognizes(reply, body) {
			return reply, nil
		}
	} else if refusal, ok := problem.Recognize(status, got.header, body); ok {
		return none, &failure{Error: refusal}
	}
	// Whatever made this reply may have forwarded the request first.
	message := fmt.Sprintf("%s answered %d %s, and not as a Qilbee server would",
		c.config.URL, status, http.StatusText(status))
	return none, &failure{Error: &contracts.Error{
		Code: contracts.OutcomeUnknown, Message: message, RetryAfter: problem.RetryAfter(got.header),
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

// received is a response that has been read to its end.
type received struct {
	status int
	header http.Header
	body   []byte
}

func (c *Client) exchange(ctx context.Context, r request) (received, error) {
	ctx, span := tracing.Start(ctx, "qilbee "+r.method, trace.SpanKindClient)
	defer span.End()
	outgoing, err := http.NewRequestWithContext(ctx, r.method, c.config.URL+r.target, bytes.NewReader(r.body))
	if err != nil {
		return received{}, err
	}
	outgoing.Header.Set("Authorization", "Bearer "+c.config.Token)
	outgoing.Header.Set("Content-Type", "application/json")
	tracing.Inject(ctx, outgoing.Header)
	// Going to the transport itself means that no redirect can carry the key elsewhere.
	response, err := c.config.Transport.RoundTrip(outgoing)
	if err != nil {
		return received{}, err
	}
	defer response.Body.Close()
	// The length is only a hint, since a caller's own transport may not set it.
	body := bytes.NewBuffer(make([]byte, 0, min(max(response.ContentLength, 0), maxReplyBytes)+bytes.MinRead))
	_, err = body.ReadFrom(io.LimitReader(response.Body, maxReplyBytes))
	return received{response.StatusCode, response.Header, body.Bytes()}, err
}
