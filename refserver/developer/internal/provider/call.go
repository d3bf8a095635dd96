package provider

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/qilbee-tools/platform/refserver/developer"
)

const (
	maxReplyBytes   = 8 << 20
	maxMessageRunes = 300
)

// Call is an SDK's HTTP client for one request.
type Call struct {
	// Key is empty if there is none.
	Key string

	transport http.RoundTripper
	connected atomic.Bool
	// statusErr is what a status other than success meant.
	statusErr error
}

// Do sends the request once, and follows no redirect. Only a whole, successful response reaches the SDK.
func (c *Call) Do(request *http.Request) (*http.Response, error) {
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { c.connected.Store(true) }}
	request = request.WithContext(httptrace.WithClientTrace(request.Context(), trace))
	request.GetBody = nil // Without it, net/http cannot resend.
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()

	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	switch {
	case response.StatusCode/100 != 2:
		c.statusErr = c.explainStatus(response, body)
		return nil, c.statusErr
	case err != nil:
		return nil, err
	case len(body) > maxReplyBytes:
		return nil, fmt.Errorf("it is over %d MiB", maxReplyBytes>>20)
	}
	whole := *response
	whole.Body = io.NopCloser(bytes.NewReader(body))
	return &whole, nil
}

// Explain turns the SDK's error into one that developer.Generator may return.
func (c *Call) Explain(ctx context.Context, sdkErr error) error {
	if c.statusErr != nil {
		return c.statusErr
	}
	// The SDK's error is not wrapped, since it may hold the request and so the key.
	cause := ctx.Err()
	if cause == nil {
		cause = c.quote(sdkErr.Error())
	}
	if !c.connected.Load() {
		return fmt.Errorf("%w: %w", developer.ErrRejected, cause)
	}
	return Lost(cause)
}

// Lost is the error for a request that may have been billed, and has no usable reply.
func Lost(cause error) error { return &developer.LostError{Cause: cause} }

// quote makes a provider's words one short, printable line with no key in it.
func (c *Call) quote(message string) error {
	words := strings.FieldsFunc(message, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	for i, word := range words {
		// OpenAI repeats both ends of a wrong key, around asterisks.
		if strings.Contains(word, "***") {
			words[i] = "[key]"
		}
	}
	line := strings.Join(words, " ")
	if c.Key != "" {
		line = strings.ReplaceAll(line, c.Key, "[key]")
	}
	return fmt.Errorf("%.*s", maxMessageRunes, line)
}
