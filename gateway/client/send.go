package client

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/contracts/tracing"
)

const (
	// attemptTimeout bounds one exchange. It is above any wait that the client asks of a server.
	attemptTimeout = 2 * time.Minute
	// pushTimeout also allows for installing the revision's packages.
	pushTimeout   = 17 * time.Minute
	maxReplyBytes = 128 << 20
)

// send makes a request, and repeats it while it fails in passing.
func send[Reply any](ctx context.Context, c *Client, method, target string, message any) (Reply, error) {
	var reply Reply
	var body []byte
	if message != nil {
		var err error
		if body, err = strictjson.Marshal(message); err != nil {
			return reply, contracts.InvalidRequest.Errorf("the request is not valid JSON or not UTF-8: %v", err)
		}
	}
	var deadline time.Time
	doubt := false // whether some attempt may have taken effect
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		limited, cancel := context.WithTimeout(ctx, timeoutFor(message))
		failure := c.attempt(limited, method, target, body, &reply)
		cancel()
		if failure == nil {
			return reply, nil
		}
		unclear := failure.Code == contracts.OutcomeUnknown || failure.Code == contracts.Internal
		doubt = doubt || unclear
		if deadline.IsZero() {
			deadline = time.Now().Add(c.config.Patience)
		}
		pause = max(pause, failure.RetryAfter)
		passing := doubt && failure.Code == contracts.Unavailable || unclear || failure.RetryAfter > 0
		if passing && time.Until(deadline) > pause && sleep(ctx, pause) {
			continue
		}
		switch {
		case method == http.MethodGet && failure.Code == contracts.OutcomeUnknown:
			failure.Code = contracts.Unavailable
		// These refusals come before the server looks for an earlier attempt, so they do not rule one out.
		case method != http.MethodGet && doubt && (passing || contracts.IsAny(failure, contracts.Unauthenticated, contracts.Forbidden)):
			failure.Code = contracts.OutcomeUnknown
		}
		return reply, failure
	}
}

func timeoutFor(message any) time.Duration {
	switch message.(type) {
	case contracts.PushRequest, contracts.EvaluationRequest, contracts.WorkerReport, contracts.RollbackRequest:
		return pushTimeout
	}
	return attemptTimeout
}

// attempt makes one exchange. A failure before there was a connection is
// contracts.Unavailable, and one after it contracts.OutcomeUnknown.
func (c *Client) attempt(ctx context.Context, method, target string, body []byte, reply any) *contracts.Error {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})

	err := c.exchange(ctx, method, target, body, reply)
	if refusal, ok := errors.AsType[*contracts.Error](err); ok || err == nil {
		return refusal
	}
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		err = fmt.Errorf("%w; name a private authority's certificate in QILBEE_CA_FILE", err)
	}
	// Only the standard transport is known to say when it has connected.
	if _, standard := c.config.Transport.(*http.Transport); standard && !connected.Load() {
		return &contracts.Error{Code: contracts.Unavailable, Message: fmt.Sprintf("cannot reach %s: %v", c.config.URL, err)}
	}
	return &contracts.Error{Code: contracts.OutcomeUnknown, Message: fmt.Sprintf("no complete answer from %s: %v", c.config.URL, err)}
}

func (c *Client) exchange(ctx context.Context, method, target string, body []byte, reply any) error {
	ctx, span := tracing.Start(ctx, "qilbee "+method, trace.SpanKindClient)
	defer span.End()
	request, err := http.NewRequestWithContext(ctx, method, c.config.URL+target, bytes.NewReader(body))
	if err != nil {
		return contracts.InvalidRequest.Errorf("%v", err)
	}
	request.Header.Set("Authorization", "Bearer "+c.config.Token)
	request.Header.Set("Content-Type", "application/json")
	tracing.Inject(ctx, request.Header)
	// Going to the transport itself means that no redirect can carry the key elsewhere.
	response, err := c.config.Transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return err
	}
	if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusAccepted {
		return strictjson.Unmarshal(content, reply)
	}
	if refusal, ok := problem.Parse(response.Header, content); ok {
		return refusal
	}
	if response.StatusCode < http.StatusInternalServerError {
		return contracts.InvalidRequest.Errorf("%s answered %s, and not as a Qilbee server would", c.config.URL, response.Status)
	}
	return errors.New(response.Status)
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// list yields the items of every page, and stops after the first error.
func list[T any](ctx context.Context, c *Client, target string, query url.Values) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for cursor := ""; ; {
			page, err := send[contracts.Page[T]](ctx, c, http.MethodGet, target+"?cursor="+url.QueryEscape(cursor)+"&"+query.Encode(), nil)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if cursor = page.Next; cursor == "" {
				return
			}
		}
	}
}

// Collect gathers a whole list.
func Collect[T any](items iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}
