package exchange

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/qilbee-tools/platform/contracts"
)

// maxShownBytes bounds each part of a request in a report.
const maxShownBytes = 2 << 10

// request is one that a tool made.
type request struct {
	method string
	target target
	header http.Header
	body   []byte
	// fault says why body is not the whole body.
	fault string
	// asJSON and asFields parse the body when an exchange first needs that.
	asJSON, asFields func() (any, bool)
}

// readRequest reads the whole body, and keeps as much as an exchange could have.
func readRequest(r *http.Request) *request {
	made := &request{method: r.Method, target: newTarget(r.URL), header: r.Header}
	if r.Body != nil {
		var err error
		made.body, err = io.ReadAll(io.LimitReader(r.Body, contracts.MaxExchangeBytes+1))
		if err == nil {
			_, err = io.Copy(io.Discard, r.Body)
		}
		if decoded, err := decompress(r.Header, made.body, contracts.MaxExchangeBytes); err == nil {
			made.body = decoded
		}
		switch {
		case err != nil:
			made.fault = "the body was not sent to its end"
		case len(made.body) > contracts.MaxExchangeBytes:
			made.fault = "the body is over the limit of " + contracts.FormatBytes(contracts.MaxExchangeBytes)
		}
	}
	made.asJSON = sync.OnceValues(func() (any, bool) { return parseJSON(made.body) })
	made.asFields = sync.OnceValues(func() (any, bool) { return parseFields(mediaType(made.header), made.body) })
	return made
}

// shown is the request for a report, with those of its headers that are named.
func (r *request) shown(named map[string]string) contracts.ExchangeRequest {
	shown := contracts.ExchangeRequest{Method: cut(r.method, 32), URL: cut(r.target.String(), maxShownBytes)}
	room := maxShownBytes
	for name := range named {
		if value := headerValue(r.header, name); value != "" && room > 0 {
			if shown.Headers == nil {
				shown.Headers = map[string]string{}
			}
			shown.Headers[name] = cut(value, room)
			room -= len(name) + len(value)
		}
	}
	switch {
	case len(r.body) <= maxShownBytes:
		shown.Body = newBody(r.body, true)
	case isText(r.body):
		shown.Text = cut(string(r.body[:maxShownBytes+1]), maxShownBytes)
	default:
		shown.Base64 = bytes.Clone(r.body[:maxShownBytes])
	}
	return shown
}

// target is a URL in the form in which URLs are compared.
type target struct {
	// origin is in lower case, with no default port.
	origin, path, query string
}

func newTarget(u *url.URL) target {
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	if port := u.Port(); port != "" && u.Scheme+port != "https443" && u.Scheme+port != "http80" {
		host += ":" + port
	}
	return target{
		origin: u.Scheme + "://" + host,
		path:   "/" + strings.TrimPrefix(u.EscapedPath(), "/"),
		query:  escapeInvalid(u.RawQuery),
	}
}

// escapeInvalid escapes the bytes of a query that are not UTF-8, which a case could not hold.
func escapeInvalid(query string) string {
	var escaped strings.Builder
	for at, r := range query {
		if r == utf8.RuneError && !strings.HasPrefix(query[at:], "\uFFFD") {
			escaped.WriteString(url.QueryEscape(query[at : at+1]))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

func (t target) String() string {
	if t.query == "" {
		return t.origin + t.path
	}
	return t.origin + t.path + "?" + t.query
}

// segments are unescaped, since clients differ in what they escape.
func (t target) segments() []string {
	segments := strings.Split(t.path, "/")
	for i, segment := range segments {
		if plain, err := url.PathUnescape(segment); err == nil {
			segments[i] = plain
		}
	}
	return segments
}

func headerValue(header http.Header, name string) string {
	return strings.Join(header.Values(name), ", ")
}

// cut gives valid UTF-8 of about limit bytes at most.
func cut(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
