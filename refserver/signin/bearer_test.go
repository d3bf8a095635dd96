package signin_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/signin"
)

const accessClaim = `"scope": "tools"`

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never: " + what)
		}
	}
}

// withPart replaces a token's header or claims, and keeps its signature.
func withPart(token string, index int, change func(string) string) string {
	parts, encoding := strings.Split(token, "."), base64.RawURLEncoding
	parts[index] = encoding.EncodeToString([]byte(change(string(must(encoding.DecodeString(parts[index]))))))
	return strings.Join(parts, ".")
}

func withHeader(token, header string) string {
	return withPart(token, 0, func(string) string { return header })
}

func TestBearerTokens(t *testing.T) {
	p, s := startProvider(t), startSite(t)
	config := signin.Config{Issuer: p.url + "/v1/identity/oidc", Rules: []signin.Rule{
		rule("eng", "acme", contracts.CanRead, contracts.CanAudit), rule("ops", "operator", contracts.CanTenantAdmin),
	}}
	server, ada := s.serve(t, config), p.person("ada", "eng")
	token := p.token(ada, s.url, "1h", accessClaim)
	s.me(token).expect(t, http.StatusForbidden, "tenant acme, which does not exist")
	must(server.Client.CreateTenant(t.Context(), "acme"))

	t.Run("a person has what the rules give, and is named in the audit log", func(t *testing.T) {
		c := server.Connect(t, token, "")
		me := must(c.Me(t.Context()))
		if me.Tenant != "acme" || me.Operator || me.Subject != contracts.PersonSubject(config.Issuer, me.Person.Sub) {
			t.Fatalf("%+v", me)
		}
		if _, err := c.CreateKey(t.Context(), "mine", me.Grant); !errors.Is(err, contracts.Forbidden) {
			t.Errorf("made a key without tenant_admin: %v", err)
		}
		if _, err := server.Client.CreateKey(t.Context(), "hers", me.Grant); !errors.Is(err, contracts.InvalidRequest) {
			t.Errorf("a key took a person's subject: %v", err)
		}
		send(nil, http.MethodGet, s.url+"/v1/audit", token).expect(t, http.StatusOK, `"person":"ada"`)
		s.me(p.token(p.person("oli", "ops"), s.url, "1h", accessClaim)).expect(t, http.StatusOK, `"operator":true`)
		s.me(p.token(p.person("eve", "operator"), s.url, "1h", accessClaim)).expect(t, http.StatusForbidden, "no rule")
		s.me(p.token(ada, s.url+"/v1/scopes/a/mcp", "1h", accessClaim)).expect(t, http.StatusOK, `"scopes":["a"]`)
	})

	t.Run("refusals", func(t *testing.T) {
		p.write("identity/oidc/config", object{"issuer": "https://other.example"})
		foreign := p.token(ada, s.url, "1h", accessClaim)
		p.write("identity/oidc/config", object{"issuer": p.url})
		for token, why := range map[string]string{
			foreign: "issuer is not",
			p.token(ada, "https://other.example", "1h", accessClaim):                                 "audience is not",
			p.token(ada, s.url, "1h"):                                                                "ID token",
			p.token(ada, s.url, "1h", accessClaim, `"nbf": {{time.now.plus.3m}}`):                    "not valid yet",
			p.token(ada, s.url, "1h", accessClaim, `"cnf": {"jkt": "k"}`):                            "only bearer",
			withHeader(token, `{"alg": "none"}`):                                                     "must be signed with",
			withHeader(token, `{"alg": "HS256"}`):                                                    "must be signed with",
			withPart(token, 1, func(c string) string { return strings.ReplaceAll(c, "eng", "ops") }): "does not verify",
			strings.Repeat("a", 40<<10):                                                              "32 KiB",
		} {
			s.me(token).expect(t, http.StatusUnauthorized, why)
		}
	})

	t.Run("a token that has worked still expires", func(t *testing.T) {
		brief := p.token(ada, s.url, "3s", accessClaim)
		s.me(brief).expect(t, http.StatusOK, "")
		eventually(t, "expired", func() bool { return strings.Contains(s.me(brief).text, "has expired") })
	})

	t.Run("a new key works at once, and a withdrawn one stops", func(t *testing.T) {
		p.write("identity/oidc/key/main/rotate", object{"verification_ttl": "1s"})
		old := token
		token = p.token(ada, s.url, "1h", accessClaim)
		s.me(token).expect(t, http.StatusOK, "")
		s.me(old).expect(t, http.StatusOK, "")

		p.write("identity/oidc/key/second", object{"allowed_client_ids": "*"})
		p.write("identity/oidc/role/api", object{"key": "second"})
		must(p.vault.Root.Logical().Delete("identity/oidc/key/main"))
		old, token = token, fmt.Sprint(must(ada.Logical().Read("identity/oidc/token/api")).Data["token"])
		s.me(token).expect(t, http.StatusOK, "")
		s.me(old).expect(t, http.StatusUnauthorized, "does not verify")
	})

	t.Run("junk does not reach the provider", func(t *testing.T) {
		before, began := p.requests.Load(), time.Now()
		for i := range 100 {
			s.me(
				withHeader(token, fmt.Sprintf(`{"alg": "RS256", "kid": "%d"}`, i)),
			).expect(
				t,
				http.StatusUnauthorized,
				"",
			)
		}
		if got, most := p.requests.Load()-before, 2*(6+int64(time.Since(began)/(3*time.Second))); got > most {
			t.Errorf("the provider got %d requests", got)
		}
	})

	t.Run("while the provider is down", func(t *testing.T) {
		p.down.Store(true)
		s.me(token).expect(t, http.StatusOK, "")
		server := s.serve(t, config)
		s.me(server.Token).expect(t, http.StatusOK, "")
		s.me(token).expect(t, http.StatusServiceUnavailable, `"unavailable"`)
		p.down.Store(false)
		eventually(t, "recovered", func() bool { return s.me(token).StatusCode == http.StatusOK })
	})

	t.Run("a verified token is not verified again", func(t *testing.T) {
		config := *s.config.SignIn
		directory := access.Directory{Gate: access.NewGate(s.config.Store, slog.Default())}
		authenticator := must(signin.New(config, directory)).Beside(directory)
		if n := testing.AllocsPerRun(1000, func() { must(authenticator.Authenticate(t.Context(), token)) }); n > 10 {
			t.Errorf("%v allocations", n)
		}
	})
}

func TestEachRoleServesMetadataUnderAPrefix(t *testing.T) {
	const wellKnown = "/.well-known/oauth-protected-resource"
	absent := httptest.NewServer(http.NotFoundHandler())
	defer absent.Close()
	s, issuer := startSite(t), absent.URL
	for _, role := range []refserver.Role{refserver.RoleAPI, refserver.RoleGateway} {
		server := s.serve(
			t,
			signin.Config{Issuer: issuer + "/none", Rules: []signin.Rule{rule("a", "a", "read")}},
			role,
		)
		for path, resource := range map[string]string{"/v1/me": "", "/v1/scopes/a/mcp": "/v1/scopes/a/mcp"} {
			// Asked directly, the server sees another Host than the public URL's.
			refused := send(nil, http.MethodGet, server.URL+path, "").expect(t, http.StatusUnauthorized, "")
			metadata := s.url + wellKnown + resource
			if got := refused.Header.Get("WWW-Authenticate"); got != `Bearer resource_metadata="`+metadata+`"` {
				t.Errorf("%s %s: %s", role, path, got)
			}
			for _, at := range []string{metadata, strings.TrimSuffix(s.url, "/tools") + wellKnown + "/tools" + resource} {
				document := send(nil, http.MethodGet, at, "").expect(t, http.StatusOK, issuer+"/none")
				if document.field("resource") != s.url+resource {
					t.Errorf("%s %s: %s", role, at, document.text)
				}
			}
		}
		send(nil, http.MethodGet, s.url+wellKnown+"/other", "").expect(t, http.StatusNotFound, "")
	}
}
