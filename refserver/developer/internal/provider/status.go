package provider

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/refserver/developer"
)

const (
	// statusOverloaded is Anthropic's own.
	statusOverloaded = 529
	// longestWait keeps an absurd Retry-After from overflowing.
	longestWait = 365 * 24 * time.Hour
)

// exhaustedQuotas are the codes of a 429 that only money would end.
var exhaustedQuotas = []string{
	// OpenAI's.
	"insufficient_quota", "credit_balance_exhausted", "organization_usage_limit_exceeded",
	"organization_spend_limit_exceeded", "project_spend_limit_exceeded",
	// Anthropic's.
	"enforced_spend_limit_reached",
}

func (c *Call) explainStatus(response *http.Response, body []byte) error {
	status := response.StatusCode
	message, exhausted := readComplaint(body)
	cause := c.quote(fmt.Sprintf("status %d: %s", status, cmp.Or(message, http.StatusText(status))))
	switch {
	case (status == http.StatusTooManyRequests || status == statusOverloaded) && !exhausted:
		return &developer.ThrottledError{After: retryAfter(response.Header)}
	// A 303 says that the request was carried out, and that its answer is elsewhere.
	case status < 300 || status >= 500 || status == http.StatusRequestTimeout || status == http.StatusSeeOther:
		return &developer.LostError{Cause: cause, After: retryAfter(response.Header)}
	default:
		return fmt.Errorf("%w: %w", developer.ErrRejected, cause)
	}
}

// readComplaint reads an error's body, in any of the shapes that servers give it.
func readComplaint(body []byte) (message string, quotaExhausted bool) {
	var nested struct {
		Error struct {
			Message, Type, Code string
			Details             struct {
				Code string `json:"error_code"`
			}
		}
	}
	var flat struct{ Error, Message, Detail string }
	// A field of another type is skipped, and the rest are still read.
	_ = json.Unmarshal(body, &nested)
	_ = json.Unmarshal(body, &flat)

	codes := []string{nested.Error.Type, nested.Error.Code, nested.Error.Details.Code}
	return cmp.Or(nested.Error.Message, flat.Message, flat.Error, flat.Detail),
		slices.ContainsFunc(codes, func(code string) bool { return slices.Contains(exhaustedQuotas, code) })
}

func retryAfter(header http.Header) time.Duration {
	if wait := parseWait(header.Get("Retry-After-Ms"), time.Millisecond); wait > 0 {
		return wait
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return min(max(time.Until(date), 0), longestWait)
	}
	return parseWait(header.Get("Retry-After"), time.Second)
}

func parseWait(text string, unit time.Duration) time.Duration {
	if count, err := strconv.ParseFloat(text, 64); err == nil && count > 0 {
		return time.Duration(min(count*float64(unit), float64(longestWait)))
	}
	return 0
}
