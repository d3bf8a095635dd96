package egress

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/mask"
)

// secrets are those for which a tool has placeholders (E7).
type secrets struct {
	tool  string
	bound []secret
	// raw are the names of those that the tool would have had, but for playback.
	raw          []string
	hints        *textSet
	overwriter   func() *mask.Overwriter
	placeholders func() mask.Secrets
}

type secret struct {
	contracts.SecretBinding
	// value is the placeholder in playback.
	name, placeholder, value string
}

// destination is where a request goes.
type destination struct {
	host string
	// agreed is whether the tool named that host throughout, and private whether nobody on the way can read.
	agreed, private bool
}

func newSecrets(tool string, bound map[string]executor.BoundSecret, hints *textSet) *secrets {
	s := &secrets{tool: tool, hints: hints}
	values, placeholders := map[string]string{}, map[string]string{}
	for name, given := range bound {
		if given.Raw {
			s.raw = append(s.raw, name)
			continue
		}
		// A value read from a file often ends in a newline, which the tool has no way to strip.
		values[name], placeholders[name] = strings.TrimSpace(given.Value), contracts.SecretPlaceholder(name)
		one := secret{given.SecretBinding, name, placeholders[name], values[name]}
		if given.Value == "" {
			one.value = one.placeholder
		}
		one.Headers = slices.Concat([]string{"Authorization", "X-Api-Key"}, one.Headers)
		s.bound = append(s.bound, one)
	}
	s.overwriter = sync.OnceValue(func() *mask.Overwriter { return mask.New(values).NewOverwriter() })
	s.placeholders = sync.OnceValue(func() mask.Secrets { return mask.New(placeholders) })
	return s
}

func (s *secrets) boundTo(host string) bool {
	return slices.ContainsFunc(s.bound, func(one secret) bool { return slices.Contains(one.Hosts, host) })
}

// fill replaces each placeholder that is where its binding allows, and leaves a hint about any other.
func (s *secrets) fill(r *http.Request, to destination) error {
	for _, one := range s.bound {
		if err := s.fillHeaders(r.Header, one, to); err != nil {
			return err
		}
		r.URL.RawQuery = s.fillQuery(r.URL.RawQuery, one, to)
		if strings.Contains(r.URL.Path, one.placeholder) {
			s.hintRaw(one.name, "the path of a request to "+to.host)
		}
	}
	if len(s.bound) > 0 && r.Body != nil && r.Body != http.NoBody {
		r.Body = s.watchBody(r.Body, to.host)
	}
	return nil
}

func (s *secrets) fillHeaders(header http.Header, one secret, to destination) error {
	for name, values := range header {
		for i, value := range values {
			text, encode := decodeBasic(value)
			if !strings.Contains(text, one.placeholder) || !s.mayGo(one, to) {
				continue
			}
			if !slices.ContainsFunc(
				one.Headers,
				func(allowed string) bool { return strings.EqualFold(allowed, name) },
			) {
				s.hintPlace(one.name, "header", name)
				continue
			}
			values[i] = encode(strings.ReplaceAll(text, one.placeholder, one.value))
			if strings.ContainsFunc(values[i], unicode.IsControl) {
				const format = "the secret %s has a line break or another control character, which a header cannot hold"
				return deny(http.StatusBadGateway, format, one.name)
			}
		}
	}
	return nil
}

// decodeBasic gives the user and password of Basic authentication, or else the value as it is, and the way back.
func decodeBasic(value string) (text string, encode func(string) string) {
	scheme, encoded, _ := strings.Cut(value, " ")
	if strings.EqualFold(scheme, "Basic") {
		if decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded)); err == nil {
			return string(decoded), func(text string) string {
				return scheme + " " + base64.StdEncoding.EncodeToString([]byte(text))
			}
		}
	}
	return value, func(text string) string { return text }
}

// fillQuery keeps the order and the spelling of the rest. No encoder changes a placeholder.
func (s *secrets) fillQuery(query string, one secret, to destination) string {
	if !strings.Contains(query, one.placeholder) || !s.mayGo(one, to) {
		return query
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		if !strings.Contains(pair, one.placeholder) {
			continue
		}
		key, value, _ := strings.Cut(pair, "=")
		// Some servers end a parameter at a semicolon, and would find the secret in another.
		if name, _ := url.QueryUnescape(key); slices.Contains(one.Parameters, name) && !strings.Contains(value, ";") {
			pairs[i] = key + "=" + strings.ReplaceAll(value, one.placeholder, url.QueryEscape(one.value))
		} else {
			s.hintPlace(one.name, "parameter", name)
		}
	}
	return strings.Join(pairs, "&")
}

// mayGo reports whether a secret may go to a destination, and leaves a hint if not.
func (s *secrets) mayGo(one secret, to destination) bool {
	switch {
	case !slices.Contains(one.Hosts, to.host):
		s.hint(one.name, "it is not bound to %s; %s", to.host, s.ask("--secret %s@%s", one.name, to.host))
	case !to.private:
		s.hint(one.name, "the request to %s was plain HTTP; use HTTPS", to.host)
	case !to.agreed:
		s.hint(one.name, "the tool dialled %s, but gave another TLS name or Host header", to.host)
	default:
		return true
	}
	return false
}
