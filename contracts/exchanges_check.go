package contracts

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

const (
	maxExchangeHeaders = 100
	maxIgnored         = 100
)

var (
	isMethod     = matcher(`^[A-Z][A-Z-]{0,31}$`)
	isFieldName  = matcher("^[0-9A-Za-z!#$%&'*+.^_`|~-]+$")
	isFieldValue = matcher(`^[^\x00-\x08\x0a-\x1f\x7f]*$`)
	isIgnorable  = matcher(`^(` + IgnoreBody + `|\?.+|(/([^~/]|~[01])*)+)$`)
)

// ExchangeError says what is wrong with one of a case's exchanges.
type ExchangeError struct {
	// Position is from 0.
	Position int
	Err      error
}

func (e *ExchangeError) Error() string {
	return fmt.Sprintf(`exchange %d of "http": %v`, e.Position+1, e.Err)
}

// Check refuses conditions that are malformed or over a limit. A fault of one exchange is an *ExchangeError.
func (c Conditions) Check() error {
	if year := c.Now.UTC().Year(); !c.Now.IsZero() && (year < 1970 || year > 2261) {
		return errors.New(`"now" must be in the years 1970 to 2261`)
	}
	if len(c.HTTP) > MaxExchanges {
		return fmt.Errorf(`"http" has %d exchanges, over the limit of %d`, len(c.HTTP), MaxExchanges)
	}
	size := 0
	for i, exchange := range c.HTTP {
		if size += exchange.size(); size > MaxExchangeBytes {
			return fmt.Errorf(`"http" is over the limit of %s`, FormatBytes(MaxExchangeBytes))
		}
		if err := exchange.Request.check(); err != nil {
			return &ExchangeError{i, fmt.Errorf("the request %w", err)}
		}
		if err := exchange.Response.check(); err != nil {
			return &ExchangeError{i, fmt.Errorf("the response %w", err)}
		}
	}
	return nil
}

// ExchangeBytes is about how large the exchanges are.
func (c Conditions) ExchangeBytes() (size int) {
	for _, exchange := range c.HTTP {
		size += exchange.size()
	}
	return size
}

func (e Exchange) size() int {
	size := len(e.Request.URL) + e.Request.size() + e.Response.size()
	for _, headers := range []map[string]string{e.Request.Headers, e.Response.Headers} {
		for name, value := range headers {
			size += len(name) + len(value)
		}
	}
	for _, ignored := range e.Request.Ignore {
		size += len(ignored)
	}
	return size
}

func (b Body) size() int { return len(b.JSON) + len(b.Text) + len(b.Base64) }

func (r ExchangeRequest) check() error {
	if !isMethod(r.Method) || r.Method == "CONNECT" { //nolint:usestdlibvars // this package does not link net/http
		return fmt.Errorf(`needs a "method" in capitals, like GET or POST, and has %.40q`, r.Method)
	}
	address, err := url.Parse(r.URL)
	if err == nil {
		_, err = CleanHost(address.Host)
	}
	switch {
	case err != nil || (address.Scheme != "https" && address.Scheme != "http"):
		return fmt.Errorf(`needs a "url" like https://api.example.com/items?page=2, and has %.200q`, r.URL)
	case address.User != nil || address.Fragment != "":
		return errors.New(`has a user or a #fragment in its "url", and neither is sent as part of a URL`)
	case len(r.Ignore) > maxIgnored:
		return fmt.Errorf(`has more in "ignore" than the limit of %d`, maxIgnored)
	}
	for _, ignored := range r.Ignore {
		if !isIgnorable(ignored) {
			return fmt.Errorf(`has %.80q in "ignore", which takes a JSON pointer into the body like "/sent_at", `+
				`a parameter of the query like "?nonce", or "body"`, ignored)
		}
	}
	return checkMessage(r.Headers, r.Body)
}

func (r ExchangeResponse) check() error {
	switch {
	case r.Error != "" && r.Error != ExchangeTimeout && r.Error != ExchangeReset:
		return fmt.Errorf(`has the "error" %.40q, which must be "timeout" or "reset"`, r.Error)
	case r.Error != "" && (r.Status != 0 || len(r.Headers) > 0 || r.size() > 0):
		return errors.New(`has an "error", so it can have no status, headers or body`)
	case r.Error == "" && (r.Status < 200 || r.Status > 599):
		return errors.New(`needs a "status" from 200 to 599, or an "error"`)
	case (r.Status == 204 || r.Status == 304) && r.size() > 0:
		return fmt.Errorf("has the status %d, which can have no body", r.Status)
	}
	return checkMessage(r.Headers, r.Body)
}

func checkMessage(headers map[string]string, body Body) error {
	if body.size() != max(len(body.JSON), len(body.Text), len(body.Base64)) {
		return errors.New(`may have only one of "json", "text" and "base64"`)
	}
	if len(headers) > maxExchangeHeaders {
		return fmt.Errorf("has more headers than the limit of %d", maxExchangeHeaders)
	}
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		switch {
		case !isFieldName(name):
			return fmt.Errorf("has a header named %.80q, which HTTP does not allow", name)
		case !isFieldValue(headers[name]):
			return fmt.Errorf("has a line break or a control character in the header %.80s", name)
		case seen[strings.ToLower(name)]:
			return fmt.Errorf("has the header %.80s twice", name)
		}
		seen[strings.ToLower(name)] = true
	}
	return nil
}
