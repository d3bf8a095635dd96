package signin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
)

// These stand where the audit log has a key's ID. No key can have them.
const (
	byToken   = "oidc~token"
	bySession = "oidc~console"
)

// verifiedToken holds until the token expires, or the provider's keys are read again.
type verifiedToken struct {
	caller contracts.Principal
	keys   *discovery
}

// Beside returns an authenticator that takes the provider's access tokens, and leaves all others to rest.
func (p *Provider) Beside(rest access.Authenticator) access.Authenticator {
	return authenticator{p, rest}
}

type authenticator struct {
	*Provider
	rest access.Authenticator
}

func (a authenticator) Authenticate(ctx context.Context, raw string) (contracts.Principal, error) {
	if caller, ok := ctx.Value(sessionKey{}).(contracts.Principal); ok {
		return caller, nil
	}
	if len(raw) > maxTokenBytes {
		return contracts.Principal{}, contracts.Unauthenticated.Errorf("a token may have at most 32 KiB")
	}
	hash := sha256.Sum256([]byte(raw))
	known, ok := a.verified.Get(hash)
	if ok && known.keys == a.keys.current.Load() && known.keys.usable() && time.Now().Before(known.caller.ExpiresAt) {
		return known.caller, nil
	}
	token, ok := parseJWT(raw)
	if !ok {
		return a.rest.Authenticate(ctx, raw)
	}
	if token.claims.text("iss") != a.config.Issuer {
		// A host's own tokens may be JWTs too.
		if caller, err := a.rest.Authenticate(ctx, raw); !errors.Is(err, contracts.Unauthenticated) {
			return caller, err
		}
	}
	known, err := a.verifyAccess(ctx, token)
	if err == nil {
		a.verified.Put(hash, known, 1<<10)
	}
	return known.caller, err
}

func (p *Provider) verifyAccess(ctx context.Context, token jwt) (none verifiedToken, err error) {
	keys, err := p.verify(ctx, token)
	if err != nil {
		return none, err
	}
	refuse := contracts.Unauthenticated.Errorf
	scopes, ours := p.config.reach(token.claims.values("aud"))
	switch {
	case !token.isAccessToken(p.config.ClientID):
		return none, refuse("the API takes access tokens, and this looks like an ID token")
	case !ours:
		return none, refuse("the token's audience is not %s", cmp.Or(p.config.Audience, p.config.base()))
	case token.claims["cnf"] != nil:
		return none, refuse("the token is bound to a client's key, and this server takes only bearer tokens")
	}
	caller, err := p.admit(ctx, token.claims, scopes)
	if err != nil {
		return none, err
	}
	caller.Key, caller.ExpiresAt = byToken, token.claims.time("exp")
	return verifiedToken{caller, keys}, nil
}
