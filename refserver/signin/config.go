// Package signin lets people and agents in with an OpenID Connect provider: by
// its JWT access tokens at the API, and by the authorization code flow at the console.
package signin

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

const (
	defaultSessionLife = time.Hour
	longestSessionLife = 12 * time.Hour
)

// Config names a provider, and says what its people may do. Issuer, PublicURL and Rules are required.
type Config struct {
	// Issuer is exactly the iss claim of the provider's tokens.
	Issuer string
	// Roots, if set, replace the system's authorities for the provider's certificate.
	Roots *x509.CertPool
	// PublicURL is where users reach the platform, with any prefix. It is also the API's audience.
	PublicURL string
	// Audience is another name for the API, for a provider that does not put its URL in tokens.
	Audience string
	// APIScopes are the OAuth scopes that the metadata tells clients to ask for.
	APIScopes []string

	// ClientID is the console's. Without it, the console takes only what is pasted.
	ClientID     string
	ClientSecret string
	// ConsoleScopes are the OAuth scopes that the console asks for beside openid: profile and email if nil.
	ConsoleScopes []string
	// SessionLife is how long the console trusts a person's claims: an hour unless set.
	SessionLife time.Duration

	Rules []Rule
}

// Check names the first setting that is missing or unsafe, as qilbeed's file spells it. It contacts nothing.
func (c Config) Check() error {
	if err := cmp.Or(checkURL("issuer", c.Issuer), checkURL("public_url", c.PublicURL)); err != nil {
		return err
	}
	_, clientIsAPI := c.reach([]string{c.ClientID})
	switch {
	case strings.Contains(c.Issuer, "/.well-known/"):
		return errors.New("issuer must be the provider's own URL, without /.well-known/ and what follows")
	case clientIsAPI:
		return errors.New("client_id must differ from audience and public_url, " +
			"or the console's ID tokens would be addressed to the API")
	case c.ClientID == "" && c.ClientSecret != "":
		return errors.New("client_secret is set, but client_id is not")
	case c.SessionLife < 0 || c.SessionLife > longestSessionLife:
		return errors.New("session_life may be at most 12h")
	case len(c.Rules) == 0:
		return errors.New("rules are missing, so nobody could sign in")
	}
	for _, scope := range slices.Concat(c.APIScopes, c.ConsoleScopes) {
		if !oauthScope.MatchString(scope) {
			return fmt.Errorf("api_scopes and console_scopes take one OAuth scope in each string, not %q", scope)
		}
	}
	for i, rule := range c.Rules {
		if err := rule.check(); err != nil {
			return fmt.Errorf("rule %d: %w", i+1, err)
		}
	}
	return nil
}

var (
	oauthScope = regexp.MustCompile(`^[!#-\[\]-~]+$`)
	// plainURL has no user, query or fragment, and nothing that needs quoting in a header.
	plainURL = regexp.MustCompile(`^https?://[\w.:\[\]-]+(/[\w.~%:@+=,/-]*)?$`)
)

func checkURL(setting, text string) error {
	if text == "" {
		return fmt.Errorf("%s is not set", setting)
	}
	if !plainURL.MatchString(text) {
		return fmt.Errorf("%s must look like https://HOST or https://HOST/PATH", setting)
	}
	return checkEncrypted(setting, text)
}

func checkEncrypted(what, text string) error {
	parsed, err := url.Parse(text)
	if err != nil || !contracts.IsSecureURL(parsed) {
		return fmt.Errorf("%s must be an https URL, unless it is on this machine", what)
	}
	return nil
}

// base is PublicURL with no slash at its end.
func (c Config) base() string { return strings.TrimRight(c.PublicURL, "/") }

// reach returns the scopes that a token's audiences confine it to, and whether any of them is this platform.
func (c Config) reach(audiences []string) (scopes []string, ours bool) {
	for _, audience := range audiences {
		path, under := strings.CutPrefix(audience, c.base())
		if (audience == c.Audience && audience != "") || (under && (path == "" || path == "/")) {
			return []string{contracts.AllScopes}, true
		}
		if scope, ok := mcpScope(path); ok && under {
			scopes = append(scopes, scope)
		}
	}
	return scopes, len(scopes) > 0
}
