package provider

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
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

// ErrMaxTokensUnsupported is a rejection by a model that takes only max_completion_tokens.
var ErrMaxTokensUnsupported = fmt.Errorf("%w", developer.ErrRejected)

// exhaustedQuotas are the codes of a 429 that only money would end.
var exhaustedQuotas = []string{
	// OpenAI's.
	"insufficient_quota", "credit_balance_exhausted", "organization_usage_limit_exceeded",
	"organization_spend_limit_exceeded", "project_spend_limit_exceeded",
	// Anthropic's.
	"enforced_spend_limit_reached", "contract_spend_limit_reached",
	"linked_organization_spend_limit_reached", "linked_organization_billing_unavailable",
}

// These are looked for in an error's whole body, since many servers have no code for them, and a gateway
// passes on the words of the server behind it in a document of its own.
var (
	// notStarted is a 503 from a server that is loading its model or is full.
	// Any other may follow work that was billed.
	notStarted = regexp.MustCompile(`(?i)"unavailable_error"|loading model|overloaded|server busy|slow_down`)
	// maxTokensUnsupported is OpenAI's refusal of that field.
	maxTokensUnsupported = regexp.MustCompile(`(?i)\bmax_tokens\W+is not supported|unsupported parameter\W+max_tokens`)
	// tooManyTokens is a limit on output that is more than the model, or the rest of its context, has room for.
	tooManyTokens = regexp.MustCompile(`(?i)max_(completion_|new_)?tokens|maximum context length`)
	// overRateLimit is one request that is larger than a minute's whole allowance, so that no wait would help.
	overRateLimit = regexp.MustCompile(`(?i)request too large for`)
)

func (c *Call) explainStatus(response *http.Response, body []byte) error {
	status := response.StatusCode
	message, codes := readError(body)
	exhausted := slices.ContainsFunc(codes, func(code string) bool { return slices.Contains(exhaustedQuotas, code) })
	cause := c.quote(fmt.Sprintf("status %d: %s", status, cmp.Or(message, http.StatusText(status))))
	wait := retryAfter(response.Header)
	throttled := status == http.StatusTooManyRequests || status == statusOverloaded ||
		(status == http.StatusServiceUnavailable && notStarted.Match(body))
	// A reply with no error document is not the provider's own. A proxy may have forwarded the request first.
	own := message != "" || cmp.Or(codes...) != ""
	switch {
	case exhausted:
		return fmt.Errorf("%w: %w", developer.ErrRejected, cause)
	case own && status/100 == 4 && overRateLimit.Match(body):
		return fmt.Errorf("%w: %w", developer.ErrTooManyTokens, cause)
	case throttled && own:
		return &developer.ThrottledError{After: wait, Cause: cause}
	// A 303 says that the request was carried out, and that its answer is elsewhere.
	case throttled || status < 300 || status >= 500 || status == http.StatusRequestTimeout ||
		status == http.StatusSeeOther:
		return &developer.LostError{Cause: cause, After: wait}
	case !own:
		return Lost(fmt.Errorf("%w: %w", developer.ErrRejected, cause))
	case maxTokensUnsupported.Match(body):
		return fmt.Errorf("%w: %w", ErrMaxTokensUnsupported, cause)
	case tooManyTokens.Match(body):
		return fmt.Errorf("%w: %w", developer.ErrTooManyTokens, cause)
	default:
		return fmt.Errorf("%w: %w", developer.ErrRejected, cause)
	}
}

// readError reads an error's body, in any of the shapes that servers give it.
func readError(body []byte) (message string, codes []string) {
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

	codes = []string{nested.Error.Type, nested.Error.Code, nested.Error.Details.Code}
	return cmp.Or(nested.Error.Message, flat.Message, flat.Error, flat.Detail), codes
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
