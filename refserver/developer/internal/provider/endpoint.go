// Package provider carries one request from a maker's SDK to a model's
// provider, and tells a request that was turned away from a reply that was lost.
package provider

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/developer"
)

// Endpoint is where a provider listens, and how to get its key.
type Endpoint struct {
	URL       *url.URL
	key       func(context.Context) (string, error)
	transport http.RoundTripper
}

// NewEndpoint checks a base URL. The key is nil if the provider needs none.
func NewEndpoint(base string, key func(context.Context) (string, error)) (*Endpoint, error) {
	// These errors do not repeat the URL, which may hold a credential.
	address, err := url.Parse(base)
	switch {
	case err != nil || address.Hostname() == "" || (address.Scheme != "http" && address.Scheme != "https"):
		return nil, errors.New("a model's URL must be http:// or https:// and a host")
	case address.User != nil || address.RawQuery != "":
		return nil, errors.New("a model's URL must have no user, password or query")
	case key != nil && address.Scheme == "http" && !contracts.IsLoopback(address.Hostname()):
		return nil, errors.New("a model's key travels over plain HTTP only to loopback: use https://, or no key")
	}

	// HTTP/2 resends by itself. And a kept connection that had gone stale would look like a lost reply.
	transport := &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		DisableKeepAlives: true,
		Protocols:         new(http.Protocols),
	}
	transport.Protocols.SetHTTP1(true)
	return &Endpoint{URL: address, key: key, transport: transport}, nil
}

// Begin prepares one call, with the key as it is now. Its errors are developer.ErrRejected.
func (e *Endpoint) Begin(ctx context.Context, prompt developer.Prompt) (*Call, error) {
	// Some servers read 0 or less as no limit at all.
	if prompt.MaxOutputTokens <= 0 {
		return nil, fmt.Errorf("%w: the prompt has no limit on output", developer.ErrRejected)
	}
	call := &Call{transport: e.transport}
	if e.key != nil {
		key, err := e.key(ctx)
		if err != nil {
			return nil, fmt.Errorf("%w: reading its key: %w", developer.ErrRejected, err)
		}
		call.Key = strings.TrimSpace(key)
	}
	return call, nil
}
