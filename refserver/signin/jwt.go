package signin

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/qilbee-tools/platform/contracts"
)

const (
	maxTokenBytes = 32 << 10
	// clockSkew is how far the provider's clock may be ahead. An expiry gets no such allowance.
	clockSkew = time.Minute
)

// algorithms all have public keys. With HS256, whoever can check a token could make one.
var algorithms = []string{
	oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512,
	oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA,
}

// jwt is a token as it reads. Nothing in it is trusted until verify has passed it.
type jwt struct {
	raw            string
	header, claims claims
}

func parseJWT(raw string) (token jwt, ok bool) {
	decode := func(part string, into *claims) bool {
		text, err := base64.RawURLEncoding.DecodeString(part)
		return err == nil && json.Unmarshal(text, into) == nil
	}
	parts := strings.SplitN(raw, ".", 4)
	token.raw = raw
	ok = len(parts) == 3 && decode(parts[0], &token.header) && decode(parts[1], &token.claims)
	token.claims.dropUnverifiedEmail()
	return token, ok
}

// verify checks all but a token's audience and kind, and returns the keys that it used.
// What needs no key comes first, so that a stale or foreign token costs the provider nothing.
func (p *Provider) verify(ctx context.Context, token jwt) (*discovery, error) {
	refuse := contracts.Unauthenticated.Errorf
	switch now := time.Now(); {
	case token.claims.text("iss") != p.config.Issuer:
		return nil, refuse("the token's issuer is not %s", p.config.Issuer)
	case !slices.Contains(algorithms, token.header.text("alg")):
		return nil, refuse("the token must be signed with one of %s", strings.Join(algorithms, ", "))
	case !now.Before(token.claims.time("exp")):
		return nil, refuse("the token has expired, or has no expiry")
	case now.Add(clockSkew).Before(token.claims.time("nbf")):
		return nil, refuse("the token is not valid yet")
	case token.claims.text("sub") == "":
		return nil, refuse("the token has no sub")
	}
	keyID := token.header.text("kid")
	d, err := p.discovered(ctx, keyID)
	if err != nil {
		return nil, err
	}
	verifier := oidc.NewVerifier(
		p.config.Issuer, &oidc.StaticKeySet{PublicKeys: d.named(keyID)},
		&oidc.Config{SkipClientIDCheck: true, SupportedSigningAlgs: algorithms},
	)
	if _, err := verifier.Verify(ctx, token.raw); err != nil {
		return nil, refuse("the token does not verify with the identity provider's keys")
	}
	return d, nil
}

// isAccessToken tells an access token from whatever else a provider signs, and above all from an ID token.
// Few providers use the type of RFC 9068, so it also goes by claims, and wants some sign of an access token.
func (t jwt) isAccessToken(consoleID string) bool {
	has := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return t.claims[name] != nil })
	}
	audiences := t.claims.values("aud")
	switch kind := strings.TrimPrefix(strings.ToLower(t.header.text("typ")), "application/"); {
	case kind == "at+jwt":
		return true
	case kind != "" && kind != "jwt", consoleID != "" && slices.Contains(audiences, consoleID):
		return false
	case has("typ"): // Keycloak
		return strings.EqualFold(t.claims.text("typ"), "Bearer")
	case has("token_use"): // Cognito
		return t.claims.text("token_use") == "access"
	case has("nonce", "at_hash", "c_hash", "s_hash", "events"):
		return false
	}
	// An ID token is addressed to the client that asked for it.
	forAnother := func(name string) bool { return has(name) && !slices.Contains(audiences, t.claims.text(name)) }
	return has("scope", "scp") || slices.ContainsFunc([]string{"client_id", "azp", "cid", "appid"}, forAnother)
}
