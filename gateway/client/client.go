// Package client calls a Qilbee server. It links no database, sandbox or model code.
//
// Every request is safe to repeat, so the client repeats one whose failure is
// transient, for a while. An error is a *contracts.Error, unless it came from
// a reader or a writer that the caller gave.
//
// Its code is contracts.OutcomeUnknown whenever a write may have taken effect:
// after a lost reply, after a reply that is not Qilbee's own, and when the caller
// gave an ID and no server can be reached. Any other code means that this request
// changed nothing. It does not speak for an earlier request with the same ID.
package client

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// Config says which server to call, and as whom.
type Config struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	// Scope is contracts.DefaultScope unless set.
	Scope string `json:"scope,omitzero"`
	// CAFile, if set, holds the only certificate authorities to trust. A Transport overrides it.
	CAFile string `json:"ca_file,omitzero"`

	// Patience is how long a failing request is repeated: 10 seconds unless set.
	Patience time.Duration `json:"-"`
	// Transport, if set, replaces the client's own.
	Transport http.RoundTripper `json:"-"`
}

// Client is safe for concurrent use.
type Client struct {
	config       Config
	generatedIDs bool
	backOff      func(retryAfter time.Duration) bool
}

// New returns a client. It sends nothing yet.
func New(config Config) (*Client, error) {
	address, err := url.Parse(config.URL)
	if err != nil || address.Host == "" || address.User != nil ||
		(address.Scheme != "http" && address.Scheme != "https") {
		return nil, contracts.InvalidRequest.Errorf("the server's URL must look like https://HOST:PORT")
	}
	config.URL = strings.TrimSuffix(config.URL, "/")
	config.Token = strings.TrimSpace(config.Token)
	config.Scope = cmp.Or(config.Scope, contracts.DefaultScope)
	config.Patience = cmp.Or(config.Patience, 10*time.Second)
	if config.Transport == nil {
		if config.Transport, err = newTransport(config.CAFile); err != nil {
			return nil, err
		}
	}
	return &Client{config: config}, contracts.CheckName("scope", config.Scope)
}

func newTransport(caFile string) (*http.Transport, error) {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		MaxIdleConnsPerHost: 1024, // as many as a batch has in flight
		IdleConnTimeout:     time.Minute,
		ForceAttemptHTTP2:   true,
	}
	if caFile == "" {
		return transport, nil
	}
	authorities, err := os.ReadFile(caFile)
	transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	if err == nil && !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(authorities) {
		err = fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	return transport, err
}

// Scope is the scope in which the client acts.
func (c *Client) Scope() string { return c.config.Scope }

// InScope returns a client like this one, for another scope.
func (c *Client) InScope(scope string) *Client {
	other := *c
	other.config.Scope = scope
	return &other
}

// WithGeneratedIDs returns a client like this one, for a caller that never gives it an ID
// which was sent before. A write that reaches no server is then contracts.Unavailable, and not unknown.
func (c *Client) WithGeneratedIDs() *Client {
	other := *c
	other.generatedIDs = true
	return &other
}

// WithBackOff returns a client like this one, for a caller that paces many requests. After each
// contracts.Overloaded it calls backOff, which waits, and then repeats the request for as long as that returns true.
func (c *Client) WithBackOff(backOff func(retryAfter time.Duration) bool) *Client {
	other := *c
	other.backOff = backOff
	return &other
}

// NewID returns an ID for anything that a caller names. Choose one before
// the first try, and keep it for every retry: that is what makes a retry safe.
func NewID() string { return strings.ToLower(rand.Text())[:20] }

// scoped is the path of something in the client's scope.
func (c *Client) scoped(segments ...string) string {
	return path(append([]string{"scopes", c.config.Scope}, segments...)...)
}

func path(segments ...string) string {
	var joined strings.Builder
	joined.WriteString("/v1")
	for _, segment := range segments {
		// An escaped dot keeps ".." from being a path, and "-" stands in for nothing.
		joined.WriteString("/" + strings.ReplaceAll(url.PathEscape(cmp.Or(segment, "-")), ".", "%2E"))
	}
	return joined.String()
}
