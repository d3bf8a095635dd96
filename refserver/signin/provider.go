package signin

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/memo"
	"github.com/qilbee-tools/platform/qilbee/access"
)

const (
	providerTimeout = 5 * time.Second
	maxReplyBytes   = 1 << 20
)

// Provider is an identity provider, as one server knows it. It is safe for concurrent use.
type Provider struct {
	config    Config
	directory access.Directory
	log       *slog.Logger
	http      *http.Client
	keys      keyCache
	verified  memo.Cache[[sha256.Size]byte, verifiedToken]
	// tenants has the names of those that are known to exist.
	tenants sync.Map
}

// New contacts nothing, so a server starts while its provider is down. The directory is asked whether tenants exist.
func New(config Config, directory access.Directory) (*Provider, error) {
	if err := config.Check(); err != nil {
		return nil, fmt.Errorf("sign-in: %w", err)
	}
	p := &Provider{config: config, directory: directory, log: directory.Gate.Log, http: config.client()}
	p.keys.fetches = rate.NewLimiter(rate.Every(fetchInterval), fetchBurst)
	return p, nil
}

// Probe reads a provider's metadata and keys, as a server would.
func Probe(ctx context.Context, config Config) error {
	d, err := discover(ctx, config, config.client())
	if err == nil && len(d.keys) == 0 {
		return errors.New("the provider publishes no public key for signatures")
	}
	return err
}

// admit applies the rules to verified claims.
func (p *Provider) admit(ctx context.Context, c claims, within []string) (contracts.Principal, error) {
	caller, err := apply(p.config.Rules, c, within)
	if _, exists := p.tenants.Load(caller.Tenant); err != nil || exists {
		return caller, err
	}
	// Records under a name that no tenant has would keep that tenant from being created.
	switch err := p.directory.CheckTenant(ctx, caller.Tenant); {
	case errors.Is(err, contracts.NotFound):
		return contracts.Principal{}, contracts.Forbidden.Errorf(
			"a rule puts you in the tenant %s, which does not exist: ask the operator to create it", caller.Tenant,
		)
	case err != nil:
		return contracts.Principal{}, err
	}
	p.tenants.Store(caller.Tenant, true)
	return caller, nil
}

func errProviderDown() error {
	return contracts.Unavailable.Retryf("the identity provider cannot be reached; the server's log has the cause")
}

func (c Config) client() *http.Client {
	return &http.Client{Timeout: providerTimeout, Transport: guardedTransport{&http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		TLSClientConfig: &tls.Config{RootCAs: c.Roots, MinVersion: tls.VersionTLS12},
		IdleConnTimeout: time.Minute,
	}}}
}

// guardedTransport bounds replies, and lets no metadata or redirect lead to plain HTTP.
type guardedTransport struct{ next http.RoundTripper }

func (t guardedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := checkEncrypted("each endpoint of the provider", request.URL.String()); err != nil {
		return nil, err
	}
	response, err := t.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplyBytes)
	}
	return response, err
}
