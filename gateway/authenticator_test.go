package gateway_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// hostSignIn takes "TENANT;SUBJECT" for a token.
type hostSignIn struct{ *testing.T }

func (h hostSignIn) Authenticate(_ context.Context, token string) (contracts.Principal, error) {
	if strings.HasPrefix(token, "qb_") && strings.Contains(h.Name(), "Beside") {
		h.Error("the host was shown a platform key")
	}
	tenant, subject, ok := strings.Cut(strings.ReplaceAll(token, `\0`, "\x00"), ";")
	if !ok {
		return contracts.Principal{}, contracts.Unauthenticated.Errorf("please sign in")
	}
	return contracts.Principal{
		Tenant: tenant,
		Grant:  contracts.Grant{Subject: subject, Scopes: []string{"*"}, Capabilities: contracts.Capabilities()},
	}, nil
}

func TestAHostsNamesWorkOrAreRefusedAtOnce(t *testing.T) {
	r := newRig(t)
	r.stop()
	r.Config.Authenticator = hostSignIn{t}
	r.start(r.store)
	r.intercept(hangUp, "acknowledge")
	const source = "import os\ndef peek(): return len(os.environ.get('TOKEN', ''))"
	tokens := []string{"acme.com;ann@acme.com", "0b9e4f2c-7d1a-4c58-9f3e-2a6b8c0d1e2f;auth0|42", "org|a:b;Zoë Lind"}
	for _, token := range tokens {
		c := r.Connect(t, token, "")
		must(c.SetSecret(t.Context(), "TOKEN", "a secret"))
		qilbeetest.Ship(t, c, "peek", source, `{"input": {}, "expected": 0}`)
		must(c.Call(t.Context(), "before", contracts.CallRequest{Tool: "peek", Input: []byte(`{}`)}))
	}
	r.stop()
	r.intercept(nil, "acknowledge")
	r.start(r.store)
	for _, token := range tokens {
		c, tenant := r.Connect(t, token, ""), strings.Split(token, ";")[0]
		for _, id := range []string{"before", "after"} {
			r.expectState(
				r.receipt(c.Call(t.Context(), id, contracts.CallRequest{Tool: "peek", Input: []byte(`{}`)})),
				contracts.StateSucceeded,
			)
		}
		must(c.Erase(t.Context(), tenant, "e", contracts.ErasureRequest{Scope: "default", Invocation: "before"}))
	}

	for token, says := range map[string]string{
		";ann": "tenant name", "a/b;ann": "tenant name", "..;ann": "tenant name", "a b;ann": "tenant name",
		"acme;_evaluator": "reserved", "acme;_retention": "reserved", "acme;": "no subject", `acme;a\0b`: "control characters",
	} {
		_, err := r.Connect(t, token, "").Me(t.Context())
		r.expectRefusal(err, contracts.Forbidden, says)
	}
	if _, err := r.Client.Me(t.Context()); !errors.Is(err, contracts.Unauthenticated) {
		t.Errorf("a platform key gives %v where the host has replaced them", err)
	}
}

func TestAHostsSignInBesidePlatformKeys(t *testing.T) {
	r := newRig(t)
	r.Config.Authenticator, r.Config.AcceptKeys = hostSignIn{t}, true
	r.start(r.store)
	const unprefixed = "an-operator-token-of-the-hosts-own-making"
	must(0, r.Platform.TrustOperatorToken(t.Context(), unprefixed))
	session := r.Connect(t, "acme.com;ann", "")
	key := must(session.CreateKey(t.Context(), "ci", contracts.Grant{
		Subject:      "ci",
		Scopes:       []string{"*"},
		Capabilities: []contracts.Capability{contracts.CanRead},
	}))
	for token, want := range map[string]string{r.Token: "operator/admin", unprefixed: "operator/admin", key.Token: "acme.com/ci", "acme.com;ann": "acme.com/ann"} {
		if me := must(r.Connect(t, token, "").Me(t.Context())); me.Tenant+"/"+me.Subject != want {
			t.Errorf("%s is %+v", want, me)
		}
	}
	must(session.RevokeKey(t.Context(), "ci"))
	for token, says := range map[string]string{key.Token: "revoked", "stranger": "please sign in"} {
		_, err := r.Connect(t, token, "").Me(t.Context())
		r.expectRefusal(err, contracts.Unauthenticated, says)
	}
}
