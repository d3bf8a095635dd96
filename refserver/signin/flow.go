package signin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/qilbee-tools/platform/contracts"
)

// The console's paths for the authorization code flow.
const (
	StartPath    = "/sign-in/start"
	CallbackPath = "/sign-in/callback"
)

// Attempt is the random secret of one sign-in, which only its browser keeps. The state, the nonce and the PKCE
// verifier all derive from it, so any server can finish what another began, and a stranger causes no write.
type Attempt string

func (a Attempt) derive(purpose string) string {
	sum := sha256.Sum256([]byte(purpose + " " + string(a)))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// StartURL is where a browser begins: at the public URL, so that its cookie comes back with the provider's answer.
func (p *Provider) StartURL() string { return p.config.base() + StartPath }

// AuthURL is the provider's page for an attempt. With again, it asks who the person is even if it knows.
func (p *Provider) AuthURL(ctx context.Context, attempt Attempt, again bool) (string, error) {
	d, err := p.discovered(ctx, "")
	if err != nil {
		return "", err
	}
	options := []oauth2.AuthCodeOption{
		oidc.Nonce(attempt.derive("nonce")), oauth2.S256ChallengeOption(attempt.derive("verifier")),
	}
	if again {
		options = append(options, oauth2.SetAuthURLParam("prompt", "login"))
	}
	return p.oauth(d).AuthCodeURL(attempt.derive("state"), options...), nil
}

// Finish turns the query of the provider's answer into a session.
func (p *Provider) Finish(ctx context.Context, attempt Attempt, answer url.Values) (Session, error) {
	refuse := contracts.Unauthenticated.Errorf
	switch {
	case attempt == "" || subtle.ConstantTimeCompare([]byte(answer.Get("state")), []byte(attempt.derive("state"))) != 1:
		return "", refuse("this sign-in began in another browser or tab, or too long ago: try again")
	case answer.Has("iss") && answer.Get("iss") != p.config.Issuer:
		return "", refuse("the answer is from another identity provider")
	case answer.Get("code") == "":
		return "", refuse("the identity provider did not sign you in: %s",
			printable(cmp.Or(answer.Get("error_description"), answer.Get("error"), "it sent no code")))
	}
	d, err := p.discovered(ctx, "")
	if err != nil {
		return "", err
	}
	ctx = oidc.ClientContext(ctx, p.http)
	tokens, err := p.oauth(d).Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(attempt.derive("verifier")))
	if err != nil {
		return "", p.explainExchange(ctx, err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, ok := parseJWT(raw)
	if !ok {
		return "", refuse("the identity provider sent no ID token")
	}
	if _, err := p.verify(ctx, token); err != nil {
		return "", err
	}
	if !p.forConsole(token.claims) || token.claims.text("nonce") != attempt.derive("nonce") {
		return "", refuse("the ID token is for another client, or another sign-in")
	}
	all := p.userInfo(ctx, d, tokens, token.claims.text("sub"))
	maps.Copy(all, token.claims)
	return p.newSession(all)
}

func (p *Provider) forConsole(c claims) bool {
	id := p.config.ClientID
	return slices.Contains(c.values("aud"), id) && cmp.Or(c.text("azp"), id) == id
}

// explainExchange keeps the provider's reply out of the log and the page, since it may repeat the request.
func (p *Provider) explainExchange(ctx context.Context, err error) error {
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		p.log.WarnContext(ctx, "redeem a code at the identity provider", "error", printable(err.Error()))
		return errProviderDown()
	}
	if status := refusal.Response.StatusCode; status >= http.StatusInternalServerError {
		p.log.WarnContext(ctx, "redeem a code at the identity provider", "status", status)
		return errProviderDown()
	}
	return contracts.Unauthenticated.Errorf("the identity provider refused the code (%s): try again, "+
		"and if this repeats, ask the operator to check client_id and client_secret", printable(refusal.ErrorCode))
}

// userInfo returns the claims that some providers leave out of an ID token. Others refuse the request.
func (p *Provider) userInfo(ctx context.Context, d *discovery, tokens *oauth2.Token, sub string) claims {
	if d.UserInfoEndpoint() == "" {
		return claims{}
	}
	var more claims
	info, err := d.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil || info.Claims(&more) != nil || more.text("sub") != sub {
		p.log.WarnContext(ctx, "the identity provider gave no user info, so only the ID token's claims count")
		return claims{}
	}
	more.dropUnverifiedEmail()
	return more
}

func (p *Provider) oauth(d *discovery) *oauth2.Config {
	scopes, endpoint := p.config.ConsoleScopes, d.Endpoint()
	if scopes == nil {
		scopes = []string{"profile", "email"}
	}
	if p.config.ClientSecret == "" {
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return &oauth2.Config{
		ClientID: p.config.ClientID, ClientSecret: p.config.ClientSecret, Endpoint: endpoint,
		RedirectURL: p.config.base() + CallbackPath, Scopes: union(scopes, []string{oidc.ScopeOpenID}),
	}
}
