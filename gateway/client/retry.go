package client

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
)

const firstPause, longestPause = 50 * time.Millisecond, time.Second

// retry is repeat for a request whose reply is one JSON document.
func retry[Reply any](ctx context.Context, c *Client, r request) (reply Reply, err error) {
	err = c.repeat(ctx, r, func() (failed *failure) {
		reply, failed = attempt[Reply](ctx, c, r)
		return failed
	})
	return reply, err
}

// repeat attempts a request while its failure is transient, and then says what is known of it (I12).
func (c *Client) repeat(ctx context.Context, r request, attempt func() *failure) error {
	var deadline time.Time
	// doubt is the latest failure that left an attempt's fate unknown.
	var doubt *failure
	for backoff := firstPause; ; backoff = min(2*backoff, longestPause) {
		last := attempt()
		if last == nil {
			return nil
		}
		if last.Code == contracts.OutcomeUnknown || last.Code == contracts.Internal {
			doubt = last
		}
		if last.Code == contracts.Overloaded && c.backOff != nil {
			if !c.backOff(last.RetryAfter) {
				return c.conclude(r, last, doubt)
			}
			deadline = time.Time{}
			continue
		}
		if deadline.IsZero() || last.progressed {
			deadline = time.Now().Add(c.config.Patience)
		}
		// A server that cannot be reached is waited for only if it may hold the request.
		awaited := last.Code == contracts.Unavailable && (doubt != nil || r.polling)
		transient := (last == doubt && !c.isFinalRead(r, last)) || last.RetryAfter > 0 || awaited
		pause := max(backoff, last.RetryAfter)
		if !transient || time.Until(deadline) <= pause || !wait.Sleep(ctx, pause) {
			return c.conclude(r, last, doubt)
		}
	}
}

// isFinalRead reports whether an API in this process has failed a read, as it does for a damaged record.
// No other server can answer the next attempt, and a page would wait for each of its reads in turn.
func (c *Client) isFinalRead(r request, last *failure) bool {
	_, isLocal := c.config.Transport.(localTransport)
	return isLocal && r.method == http.MethodGet && !r.polling && last.Code == contracts.Internal
}

// conclude turns a request's last failure into the caller's error.
func (c *Client) conclude(r request, last, doubt *failure) error {
	switch {
	case r.polling:
		return unknown(r.id, last, "it was accepted, but its state cannot be read: "+last.Message)
	case r.method == http.MethodGet || r.isTransfer():
		if last.Code == contracts.OutcomeUnknown {
			last.Code = contracts.Unavailable
		}
	case doubt == last:
		return unknown(r.id, last, last.Message)
	case doubt != nil:
		cause := fmt.Sprintf("%s; a later attempt failed with %s: %s", doubt.Message, last.Code, last.Message)
		return unknown(r.id, last, cause)
	case last.unsent && r.id != "" && !r.generatedID && !c.generatedIDs:
		cause := "this request was not sent, but an earlier one with its ID may have been: " + last.Message
		return unknown(r.id, last, cause)
	}
	last.Inconclusive = r.inconclusive(last.Code)
	return last.Error
}

func unknown(id string, last *failure, cause string) error {
	subject := "the request"
	if id != "" {
		subject = id
	}
	return &contracts.Error{
		Code: contracts.OutcomeUnknown, Message: fmt.Sprintf("the outcome of %s is unknown: %s", subject, cause),
		RetryAfter: last.RetryAfter, ID: id,
	}
}
