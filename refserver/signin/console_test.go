package signin_test

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/signin"
)

type browser struct {
	http.Client
	site *site
}

// newBrowser follows redirects within the site.
func newBrowser(s *site) *browser {
	return &browser{site: s, Client: http.Client{
		Jar: must(cookiejar.New(nil)),
		CheckRedirect: func(r *http.Request, _ []*http.Request) error {
			if !strings.HasPrefix(r.URL.String(), s.url) {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}}
}

func (b *browser) get(path string) reply { return send(&b.Client, http.MethodGet, b.site.url+path, "") }

// authorize does what Vault's page does for a person, and returns the path that it would send them back to.
func (b *browser) authorize(person *api.Client, change func(url.Values)) string {
	query := must(b.get(signin.StartPath + "?next=/scopes/default/audit").Location()).Query()
	if change != nil {
		change(query)
	}
	path := "/v1/identity/oidc/provider/team/authorize?" + query.Encode()
	answer := send(nil, http.MethodGet, person.Address()+path, person.Token())
	return signin.CallbackPath + "?" + url.Values{
		"code":  {answer.field("code")},
		"state": {answer.field("state")},
	}.Encode()
}

func TestConsole(t *testing.T) {
	p, s := startProvider(t), startSite(t)
	p.write("identity/oidc/scope/team", object{"template": "{" + personClaims + "}"})
	p.write(
		"identity/oidc/provider/team",
		object{"issuer": p.url, "allowed_client_ids": "*", "scopes_supported": "team"},
	)
	p.write("identity/oidc/client/console", object{
		"key": "main", "assignments": "allow_all", "redirect_uris": s.url + signin.CallbackPath,
	})
	client := must(p.vault.Root.Logical().Read("identity/oidc/client/console")).Data
	config := signin.Config{
		Issuer: p.url + "/v1/identity/oidc/provider/team", ConsoleScopes: []string{"team"},
		ClientID: fmt.Sprint(client["client_id"]), ClientSecret: fmt.Sprint(client["client_secret"]),
		Rules: []signin.Rule{rule("eng", "operator", contracts.CanRead, contracts.CanAudit)},
	}
	server, ada := s.serve(t, config), p.person("ada", "eng")
	signIn := func(t *testing.T) *browser {
		b := newBrowser(s)
		b.get(b.authorize(ada, nil)).expect(t, http.StatusOK, ">ada</a>")
		return b
	}

	t.Run("one server finishes what another began, and sign-out ends it", func(t *testing.T) {
		b := newBrowser(s)
		b.get("/").expect(t, http.StatusOK, `href="`+s.url+signin.StartPath)
		back := b.authorize(ada, nil)
		s.serve(t, config)
		b.get(back).expect(t, http.StatusOK, "<h1>Audit log</h1>")
		b.get("/scopes/default/key").expect(t, http.StatusOK, "oidc~")

		home := must(url.Parse(s.url))
		cookies := b.Jar.Cookies(home)
		s.me(cookies[0].Value).expect(t, http.StatusUnauthorized, "")
		send(&b.Client, http.MethodPost, s.url+"/sign-out", "").expect(t, http.StatusOK, "<h1>Sign in</h1>")
		b.Jar.SetCookies(home, cookies)
		b.get("/").expect(t, http.StatusOK, "<h1>Sign in</h1>")
	})

	t.Run("state, PKCE and nonce bind an answer to its browser", func(t *testing.T) {
		b, other := newBrowser(s), newBrowser(s)
		back := b.authorize(ada, nil)
		other.get(back).expect(t, http.StatusUnauthorized, "another browser")
		other.authorize(ada, nil)
		other.get(back).expect(t, http.StatusUnauthorized, "another browser")
		for name, why := range map[string]string{"code_challenge": "refused the code", "nonce": "another sign-in"} {
			back := b.authorize(ada, func(query url.Values) { query.Set(name, strings.Repeat("a", 43)) })
			b.get(back).expect(t, http.StatusUnauthorized, why)
		}
	})

	t.Run("an unmapped person is told so", func(t *testing.T) {
		b := newBrowser(s)
		b.get(b.authorize(p.person("<eve>", "sales"), nil)).expect(t, http.StatusForbidden, "knows you as &lt;eve&gt;")
		b.get("/").expect(t, http.StatusOK, "<h1>Sign in</h1>")
	})

	t.Run("a session needs no provider, and nor does a key", func(t *testing.T) {
		b := signIn(t)
		p.down.Store(true)
		defer p.down.Store(false)
		s.serve(t, config)
		b.get("/").expect(t, http.StatusOK, ">ada</a>")
		b.get(signin.StartPath).expect(t, http.StatusServiceUnavailable, "cannot be reached")
		must(b.PostForm(s.url+"/sign-in", url.Values{"key": {server.Token}})).Body.Close()
		b.get("/").expect(t, http.StatusOK, ">admin</a>")
	})

	t.Run("a session follows today's settings", func(t *testing.T) {
		s.serve(t, config)
		b, changed := signIn(t), config
		changed.Rules = []signin.Rule{rule("eng", "operator", contracts.CanRead)}
		s.serve(t, changed)
		b.get("/scopes/default/audit").expect(t, http.StatusForbidden, "audit capability")
		changed.Rules = []signin.Rule{rule("ops", "operator", contracts.CanRead)}
		s.serve(t, changed)
		b.get("/").expect(t, http.StatusForbidden, "You have no access")
		changed = config
		changed.SessionLife = time.Millisecond
		s.serve(t, changed)
		b.get("/").expect(t, http.StatusOK, "<h1>Sign in</h1>")
		changed = config
		changed.ClientID = "another"
		s.serve(t, changed)
		b.get("/").expect(t, http.StatusOK, "<h1>Sign in</h1>")
	})
}
