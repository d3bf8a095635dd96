package signin

import (
	"context"
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

const (
	// refreshInterval is how long a key that the provider has withdrawn goes on working.
	refreshInterval = 5 * time.Minute
	// keysLife is how long keys are trusted while the provider cannot be reached.
	keysLife = 24 * time.Hour
	// Requests may cause one fetch in each fetchInterval, after a first fetchBurst.
	fetchInterval, fetchBurst = 3 * time.Second, 5
)

// keyCache stands in for oidc.RemoteKeySet, which fetches for every bad token, and never for a withdrawn key.
type keyCache struct {
	current atomic.Pointer[discovery]
	// failed is whether the last fetch did.
	failed   atomic.Bool
	fetches  *rate.Limiter
	inFlight singleflight.Group
}

// discovery is what a provider published at one time.
type discovery struct {
	*oidc.Provider
	keys []jose.JSONWebKey
	at   time.Time
}

func (d *discovery) usable() bool { return d != nil && time.Since(d.at) < keysLife }

// named returns the keys that may have signed a token with this kid.
func (d *discovery) named(id string) (keys []crypto.PublicKey) {
	for _, key := range d.keys {
		if id == "" || key.KeyID == id {
			keys = append(keys, key.Key)
		}
	}
	return keys
}

// Run keeps the provider's keys fresh until ctx ends.
func (p *Provider) Run(ctx context.Context) {
	defer p.http.CloseIdleConnections()
	for ctx.Err() == nil {
		_, _, _ = p.keys.inFlight.Do("", func() (any, error) { return p.fetch(ctx), nil })
		select {
		case <-ctx.Done():
		case <-time.After(refreshInterval):
		}
	}
}

// discovered returns what the provider publishes, and looks again if that lacks a key.
func (p *Provider) discovered(ctx context.Context, keyID string) (*discovery, error) {
	if d := p.keys.current.Load(); d.usable() && len(d.named(keyID)) > 0 {
		return d, nil
	}
	p.refresh(ctx)
	d := p.keys.current.Load()
	if !d.usable() || (len(d.named(keyID)) == 0 && (p.keys.failed.Load() || ctx.Err() != nil)) {
		return nil, errProviderDown()
	}
	return d, nil
}

// refresh waits for the fetch that is under way, or for a new one if that is allowed.
func (p *Provider) refresh(ctx context.Context) {
	done := p.keys.inFlight.DoChan("", func() (any, error) {
		return p.keys.fetches.Allow() && p.fetch(context.WithoutCancel(ctx)), nil
	})
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (p *Provider) fetch(ctx context.Context) (ok bool) {
	d, err := discover(ctx, p.config, p.http)
	if err == nil {
		p.keys.current.Store(d)
	} else if ctx.Err() == nil {
		p.log.WarnContext(ctx, "read the identity provider's keys", "error", printable(err.Error()))
	}
	p.keys.failed.Store(err != nil)
	return err == nil
}

func discover(ctx context.Context, config Config, client *http.Client) (*discovery, error) {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, client), config.Issuer)
	if err != nil {
		return nil, err
	}
	var metadata struct {
		KeysURL string `json:"jwks_uri"`
	}
	if err := provider.Claims(&metadata); err != nil {
		return nil, err
	}
	if config.ClientID != "" {
		if err := checkEncrypted("the provider's authorization_endpoint", provider.Endpoint().AuthURL); err != nil {
			return nil, err
		}
	}
	keys, err := fetchKeys(ctx, client, metadata.KeysURL)
	if err != nil {
		return nil, fmt.Errorf("the provider's jwks_uri: %w", err)
	}
	return &discovery{provider, keys, time.Now()}, nil
}

func fetchKeys(ctx context.Context, client *http.Client, url string) (keys []jose.JSONWebKey, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := json.NewDecoder(response.Body).Decode(&set); err != nil {
		return nil, err
	}
	for _, text := range set.Keys {
		// A key of an unknown type must not hide the others.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	return keys, nil
}
