package exchange

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor/mask"
)

// scrubber turns a call's captures, taken in order, into exchanges that hold no credential and still
// answer the same call when it is played back.
type scrubber struct {
	// secrets are the raw ones, by their placeholders.
	secrets map[string]string
	// given are the texts for which the tool will have stand-ins in playback: its secrets, its invocation ID
	// and the tokens in replies. own are the credentials that it had from elsewhere, and will send unchanged.
	given, own replacements
}

func newScrubber(given map[string]string) *scrubber {
	s := &scrubber{secrets: map[string]string{}}
	for text, standIn := range given {
		isID := standIn == contracts.CaseInvocationID
		if !isID {
			s.secrets[standIn] = text
		}
		if !isID || len(text) >= contracts.MinRecordedIDLength {
			s.given.add(text, standIn)
		}
	}
	return s
}

func (s *scrubber) request(c capture) contracts.ExchangeRequest {
	request := contracts.ExchangeRequest{Method: c.method}
	scrub := func(place, name, value string) string {
		value = s.given.apply(value)
		if !isCredential(name, value) || isStandIn(value) {
			return value
		}
		request.Ignore = append(request.Ignore, place)
		return s.own.addToken(value)
	}
	c.target.path = s.given.apply(c.target.path)
	c.target.query = rewriteQuery(c.target.query, scrub)
	request.URL = c.target.String()
	request.Body = newBody([]byte(s.given.apply(string(rewriteBody(c.request, scrub)))), true)
	slices.Sort(request.Ignore)
	request.Ignore = slices.Compact(request.Ignore)

	for name := range c.request.header {
		switch value := s.given.apply(headerValue(c.request.header, name)); {
		case isCredentialHeader(name):
			for word := range strings.FieldsSeq(value) { // a reply may reflect it
				s.own.addToken(word)
			}
		case slices.Contains(selectingHeaders, name) || strings.Contains(value, contracts.CaseInvocationID):
			request.Headers = withHeader(request.Headers, name, value)
		}
	}
	return request
}

func (s *scrubber) response(c capture) contracts.ExchangeResponse {
	if c.failure != "" {
		return contracts.ExchangeResponse{Error: c.failure}
	}
	for _, cookie := range (&http.Response{Header: c.reply.header}).Cookies() {
		s.given.addToken(cookie.Value)
	}
	response := contracts.ExchangeResponse{Status: c.status}
	// The first pass finds the tokens, so that the second replaces them wherever else they are.
	find := func(_, name, value string) string {
		if !isCredential(name, value) || isStandIn(value) || s.given.has(value) {
			return value
		}
		if s.own.has(value) {
			return contracts.TokenStandIn(value)
		}
		return s.given.addToken(value)
	}
	c.reply.body = rewriteBody(c.reply, func(place, name, value string) string {
		return rewriteLinks(find(place, name, value), find)
	})
	replace := func(text string) string { return s.own.apply(s.given.apply(text)) }
	for name := range c.reply.header {
		value := rewriteLinks(headerValue(c.reply.header, name), find)
		if isNoiseHeader(name) && (c.method != http.MethodHead || name != "Content-Length") {
			continue
		}
		if isCredentialHeader(name) && looksLikeToken(value) {
			value = find("", "token", value)
		}
		response.Headers = withHeader(response.Headers, name, value)
	}
	for name, value := range response.Headers {
		response.Headers[name] = replace(value)
	}
	body := rewriteBody(c.reply, func(_, _, value string) string { return replace(value) })
	body = []byte(replace(string(body)))
	response.Body = newBody(body, strings.HasSuffix(mediaType(c.reply.header), "json"))
	if !bytes.Equal(response.JSON, body) { // JSON is played back with no white space, which a tool could see
		response.Body = newBody(body, false)
	}
	if response.JSON != nil && mediaType(c.reply.header) == jsonType {
		delete(response.Headers, "Content-Type") // it is the default
	}
	if len(response.Headers) == 0 {
		response.Headers = nil
	}
	return response
}

// checkNoSecretIsLeft finds a secret that was encoded, say in base64, where no placeholder could stand for it.
func (s *scrubber) checkNoSecretIsLeft(exchanges []contracts.Exchange) error {
	if len(s.secrets) == 0 {
		return nil
	}
	encoded, err := strictjson.Marshal(exchanges)
	if err != nil {
		return err
	}
	if placeholder, found := mask.New(s.secrets).Within(encoded); found {
		return fmt.Errorf("an exchange holds an encoded secret, which cannot be replaced by %s", placeholder)
	}
	return nil
}

func isStandIn(value string) bool {
	before, after, _ := strings.Cut(contracts.SecretPlaceholder("*"), "*")
	value = strings.TrimPrefix(value, "Bearer ")
	isMasked := value != "" && strings.Trim(value, "*") == "" // as a bound secret is in a reply
	return isMasked || value == contracts.CaseInvocationID || strings.HasPrefix(value, contracts.TokenStandInPrefix) ||
		(strings.HasPrefix(value, before) && strings.HasSuffix(value, after))
}

func withHeader(headers map[string]string, name, value string) map[string]string {
	if headers == nil {
		headers = map[string]string{}
	}
	headers[name] = validHeader(value)
	return headers
}

// validHeader is a header's value as a case, which is UTF-8, can hold it.
func validHeader(value string) string { return strings.ToValidUTF8(value, "\uFFFD") }

// replacements are texts with their stand-ins. The zero value has none.
type replacements struct {
	standIns map[string]string
	replacer *strings.Replacer
}

func (r *replacements) add(text, standIn string) {
	if text == "" || r.has(text) {
		return
	}
	if r.standIns == nil {
		r.standIns = map[string]string{}
	}
	for _, spelling := range []string{text, url.QueryEscape(text), url.PathEscape(text)} {
		r.standIns[spelling] = standIn
	}
	r.replacer = nil
}

// addToken gives a token's stand-in. A short token may be a common word too, so it is not replaced elsewhere.
func (r *replacements) addToken(token string) string {
	standIn := contracts.TokenStandIn(token)
	if len(token) >= contracts.MinTokenLength && !isStandIn(token) {
		r.add(token, standIn)
	}
	return standIn
}

func (r *replacements) has(text string) bool { return r.standIns[text] != "" }

func (r *replacements) apply(text string) string {
	if r.replacer == nil {
		var pairs []string
		longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
		for _, old := range slices.SortedFunc(maps.Keys(r.standIns), longestFirst) {
			pairs = append(pairs, old, r.standIns[old])
		}
		r.replacer = strings.NewReplacer(pairs...)
	}
	return r.replacer.Replace(text)
}
