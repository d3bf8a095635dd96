package contracts

import (
	"net/textproto"
	"slices"
	"strings"
)

// maxSecretPlaces bounds a binding's headers, and its parameters.
const maxSecretPlaces = 16

var (
	isHeaderName    = matcher(`^[A-Za-z0-9_-]{1,64}$`)
	isParameterName = matcher(`^[A-Za-z0-9_.\[\]-]{1,64}$`)
)

// SecretPlaceholder is what a tool finds in place of a bound secret (E7).
func SecretPlaceholder(name string) string { return "qilbee-secret-" + name + "-placeholder" }

// SecretBinding says where a secret may go. With neither Raw nor Hosts, only a revision with no hosts gets it, raw.
type SecretBinding struct {
	Raw        bool     `json:"raw,omitzero" doc:"The tool gets the value itself."`
	Hosts      []string `json:"hosts,omitzero" doc:"The proxy puts the value into requests to these, each as HOST:PORT."`
	Headers    []string `json:"headers,omitzero" doc:"Where it does so, beside Authorization and X-Api-Key."`
	Parameters []string `json:"parameters,omitzero" doc:"Likewise, parameters of the query."`
}

// Flags are the command-line flags that grant a secret with the binding.
func (b SecretBinding) Flags(secret string) (flags []string) {
	add := func(prefix string, values []string) {
		for _, value := range values {
			flags = append(flags, prefix+value)
		}
	}
	if b.Raw {
		return []string{"--raw-secret " + secret}
	}
	add("--secret "+secret+"@", b.Hosts)
	add("--secret-header "+secret+"=", b.Headers)
	add("--secret-parameter "+secret+"=", b.Parameters)
	return flags
}

// CleanBindings checks a request's bindings of its secrets, and writes them in the form in which they are compared.
func CleanBindings(bindings map[string]SecretBinding, secrets []string) (cleaned map[string]SecretBinding, err error) {
	for secret, binding := range bindings {
		if !slices.Contains(secrets, secret) {
			return nil, InvalidRequest.Errorf("there is a binding for %.80q, which is not among the secrets", secret)
		}
		if binding, err = binding.clean(); err != nil {
			return nil, Wrap(err, "secret "+secret)
		}
		if cleaned == nil {
			cleaned = map[string]SecretBinding{}
		}
		cleaned[secret] = binding
	}
	return cleaned, nil
}

func (b SecretBinding) clean() (_ SecretBinding, err error) {
	if b.Raw && len(b.Hosts)+len(b.Headers)+len(b.Parameters) > 0 {
		return b, InvalidRequest.Errorf(
			"a raw secret goes wherever the tool sends it, so it has no host, header or parameter",
		)
	}
	if max(len(b.Headers), len(b.Parameters)) > maxSecretPlaces {
		return b, LimitExceeded.Errorf("a secret may have at most %d each of headers and parameters", maxSecretPlaces)
	}
	var headers []string
	for _, header := range b.Headers {
		if !isHeaderName(header) || strings.EqualFold(header, "Host") {
			return b, InvalidRequest.Errorf("%.80q is not a header that can hold a secret, as X-Token is", header)
		}
		headers = append(headers, textproto.CanonicalMIMEHeaderKey(header))
	}
	for _, parameter := range b.Parameters {
		if !isParameterName(parameter) {
			return b, InvalidRequest.Errorf("%.80q is not the name of a query's parameter, as api_key is", parameter)
		}
	}
	b.Headers, b.Parameters = Union(headers, nil), Union(b.Parameters, nil)
	b.Hosts, err = CleanHosts(b.Hosts)
	return b, err
}
