package signin_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/vault/api"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/refserver/signin"
	"github.com/qilbee-tools/platform/storage/vault/vaulttest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type object = map[string]any

// provider is a real Vault, behind a proxy that counts requests and can fail them.
type provider struct {
	vault    *vaulttest.Server
	url      string
	requests atomic.Int64
	down     atomic.Bool
}

func startProvider(t *testing.T) *provider {
	p := &provider{vault: vaulttest.Start(t)}
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(p.vault.Address)))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.requests.Add(1)
		if p.down.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	p.url = front.URL
	p.write("identity/oidc/config", object{"issuer": p.url})
	p.write("identity/oidc/key/main", object{"allowed_client_ids": "*"})
	p.write("sys/policy/person", object{"policy": `path "identity/oidc/*" { capabilities = ["read"] }`})
	p.write("auth/token/roles/person", object{"allowed_entity_aliases": "*"})
	return p
}

func (p *provider) write(path string, data object) { must(p.vault.Root.Logical().Write(path, data)) }

// person returns a client of Vault for a new member of a team.
func (p *provider) person(name, team string) *api.Client {
	request := &api.TokenCreateRequest{EntityAlias: name, Policies: []string{"person", "default"}}
	login := must(p.vault.Root.Auth().Token().CreateWithRole(request, "person")).Auth
	p.write("identity/entity/id/"+login.EntityID, object{"name": name, "metadata": object{"team": team}})
	person := must(p.vault.Root.Clone())
	person.SetToken(login.ClientToken)
	return person
}

const personClaims = `"preferred_username": {{identity.entity.name}}, "org": {"team": {{identity.entity.metadata.team}} } `

// token has Vault sign a token, with more claims if any are given.
func (p *provider) token(person *api.Client, audience, ttl string, more ...string) string {
	template := "{" + strings.Join(append(more, personClaims), ", ") + "}"
	p.write("identity/oidc/role/api", object{"key": "main", "client_id": audience, "ttl": ttl, "template": template})
	return fmt.Sprint(must(person.Logical().Read("identity/oidc/token/api")).Data["token"])
}

func rule(team, tenant string, can ...contracts.Capability) signin.Rule {
	return signin.Rule{
		Claims: map[string]string{"org.team": team}, Tenant: tenant, Scopes: []string{"*"}, Capabilities: can,
	}
}

// site is a public URL with a prefix, whose requests go to whichever platform was started last.
type site struct {
	url    string
	config refserver.Config
	server atomic.Pointer[qilbeetest.Server]
}

func startSite(t *testing.T) *site {
	s := new(site)
	current := http.HandlerFunc(
		func(w http.ResponseWriter, r *http.Request) { s.server.Load().Platform.ServeHTTP(w, r) },
	)
	mux := http.NewServeMux()
	mux.Handle("/tools/", http.StripPrefix("/tools", current))
	mux.Handle("/.well-known/", current)
	front := httptest.NewServer(mux)
	t.Cleanup(front.Close)
	s.url = front.URL + "/tools"
	return s
}

// serve starts another server on the site's store.
func (s *site) serve(t *testing.T, config signin.Config, roles ...refserver.Role) *qilbeetest.Server {
	config.PublicURL = s.url
	s.config.SignIn, s.config.Roles = &config, roles
	server := qilbeetest.StartWithoutExecutor(t, s.config)
	s.config = server.Config
	s.server.Store(server)
	return server
}

type reply struct {
	*http.Response
	text string
}

func send(client *http.Client, method, url, token string) reply {
	request := must(http.NewRequest(method, url, nil))
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response := must(cmp.Or(client, http.DefaultClient).Do(request))
	defer response.Body.Close()
	return reply{response, string(must(io.ReadAll(response.Body)))}
}

func (s *site) me(token string) reply { return send(nil, http.MethodGet, s.url+"/v1/me", token) }

func (r reply) expect(t *testing.T, status int, text string) reply {
	t.Helper()
	if r.StatusCode != status || !strings.Contains(r.text, text) {
		t.Fatalf("%s answered %d, want %d with %q:\n%s", r.Request.URL.Path, r.StatusCode, status, text, r.text)
	}
	return r
}

func (r reply) field(name string) string {
	var fields object
	_ = json.Unmarshal([]byte(r.text), &fields)
	return fmt.Sprint(fields[name])
}
