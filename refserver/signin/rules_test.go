package signin

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func claimsOf(t *testing.T, text string) (c claims) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &c); err != nil {
		t.Fatal(err)
	}
	c.dropUnverifiedEmail()
	return c
}

func rule(claim, value, tenant, scope string, can ...contracts.Capability) Rule {
	return Rule{Claims: map[string]string{claim: value}, Tenant: tenant, Scopes: []string{scope}, Capabilities: can}
}

func TestRules(t *testing.T) {
	rules := []Rule{
		rule("groups", "readers", "acme", "*", "read"),
		rule("groups", "dev", "acme", "dev", "read", "publish"),
		rule("groups", "test", "acme", "test", "read", "publish"),
		rule("groups", "callers", "acme", "*", "invoke"),
		rule("realm.roles", "ops", "operator", "*", "audit"),
		rule("https://a.example/app.orgs.id", "b", "beta", "*", "read"),
		rule("email", "*@kit.example", "kit", "*", "read"),
		rule("scope", "tools", "acme", "*", "invoke"),
		{map[string]string{"team": "x", "staff": "true"}, "both", []string{"*"}, []contracts.Capability{"read"}},
	}
	for text, want := range map[string]string{
		`{"groups": "dev"}`:                  "acme [dev] [read publish]",
		`{"groups": ["dev", "test"]}`:        "acme [dev test] [read publish]",
		`{"groups": ["readers", "callers"]}`: "acme [*] [invoke read]",
		`{"groups": ["readers", "dev"]}`:     "acme [*] [read]", // and not publish in every scope
		`{"groups": ["dev", "callers"]}`:     "acme [dev] [invoke publish read]",
		`{"realm": {"roles": ["a", "ops"]}}`: "operator [*] [audit]",
		`{"scope": "openid tools"}`:          "acme [*] [invoke]",
		`{"team": "x", "staff": true}`:       "both [*] [read]",

		`{"https://a.example/app": {"orgs": [{"id": "a"}, {"id": "b"}]}}`: "beta [*] [read]",
		`{"email": "a@KIT.example", "email_verified": true}`:              "kit [*] [read]",
		`{"email": "a@kit.example", "email_verified": false}`:             "no rule",
		`{"email": "a@kit.example"}`:                                      "no rule",
		`{"email": "a@kit.example@b.example", "email_verified": true}`:    "no rule",
		`{"email": "a@\u212ait.example", "email_verified": true}`:         "no rule",
		`{"groups": ["dev"], "realm": {"roles": "ops"}}`:                  "more than one tenant",
		`{"groups": ["operator", "Dev"], "tenant": "operator"}`:           "no rule",
		`{"team": "x", "groups": {"dev": "dev"}}`:                         "no rule",
	} {
		caller, err := apply(rules, claimsOf(t, text), []string{"*"})
		got := fmt.Sprintf("%s %v %v", caller.Tenant, caller.Scopes, caller.Capabilities)
		if errors.Is(err, contracts.Forbidden) && caller.Subject == "" {
			got = err.Error()
		}
		if !strings.Contains(got, want) || caller.Operator != strings.HasPrefix(want, "operator") {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestOnlyAccessTokensPass(t *testing.T) {
	for _, c := range []struct {
		typ, claims string
		want        bool
	}{
		{"application/AT+JWT", `{"aud": "api"}`, true},
		{"JWT", `{"aud": ["api", "userinfo"], "azp": "agent"}`, true},
		{"", `{"aud": "api", "scp": ["tools"]}`, true},
		{"JWT", `{"aud": "api", "typ": "Bearer", "nonce": "n"}`, true},
		{"JWT", `{"aud": "api"}`, false},
		{"JWT", `{"aud": "api", "azp": "api"}`, false},
		{"JWT", `{"aud": ["api", "console"], "scope": "openid"}`, false},
		{"JWT", `{"aud": "api", "scope": "openid", "nonce": "n"}`, false},
		{"JWT", `{"aud": "api", "scope": "openid", "at_hash": "h"}`, false},
		{"JWT", `{"aud": "api", "scope": "openid", "typ": "Refresh"}`, false},
		{"JWT", `{"aud": "api", "scope": "openid", "token_use": "id"}`, false},
		{"logout+jwt", `{"aud": "api", "scope": "openid"}`, false},
	} {
		if got := (jwt{header: claims{"typ": c.typ}, claims: claimsOf(t, c.claims)}).isAccessToken(
			"console",
		); got != c.want {
			t.Errorf("%s %s: got %v", c.typ, c.claims, got)
		}
	}
}

func TestAudiences(t *testing.T) {
	config := Config{PublicURL: "https://q.example/tools/", Audience: "api://q"}
	for audience, want := range map[string][]string{
		"api://q": {"*"}, "https://q.example/tools": {"*"}, "https://q.example/tools/v1/scopes/a/mcp": {"a"},
		"": nil, "https://q.example": nil, "https://q.example/toolshed": nil, "/v1/scopes/a/mcp": nil,
		"https://q.example/tools/v1/scopes/*/mcp": nil,
	} {
		if got, ours := config.reach([]string{audience}); !slices.Equal(got, want) || ours != (want != nil) {
			t.Errorf("%q reaches %v", audience, got)
		}
	}
}
