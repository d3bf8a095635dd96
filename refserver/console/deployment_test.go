package console_test

import (
	"flag"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

var eachDeployment = flag.Bool("each-deployment", false, "run the browser's checks on each kind of deployment alone")

// A check is what one person does in a browser. Its subtest has the function's name:
//
//	go test ./refserver/console -run TestInABrowser/plain/NAME
type check func(*site)

func (c check) name() string {
	return strings.TrimPrefix(path.Ext(runtime.FuncForPC(reflect.ValueOf(c).Pointer()).Name()), ".")
}

// A deployment is a way to run the platform. The zero value is one server on SQLite.
type deployment struct {
	postgres, tls, roles bool
	prefix               string
}

func deployments() map[string]deployment {
	if *eachDeployment {
		return map[string]deployment{
			"plain": {}, "postgres": {postgres: true}, "tls": {tls: true}, "prefix": {prefix: "/team/qilbee"},
			"roles": {roles: true},
		}
	}
	return map[string]deployment{
		"plain": {}, "combined": {postgres: true, tls: true, prefix: "/team/qilbee", roles: true},
	}
}

// The checks of one deployment take turns, so that each may cut its executor off.
func TestInABrowser(t *testing.T) {
	chromium := startChromium(t)
	t.Run("node", func(t *testing.T) {
		t.Parallel()
		r := startWithOptions(t, qilbeetest.Options{Node: true})
		movingToTypeScript(openSite(chromium, t, r, r.URL, contracts.DefaultScope))
	})
	for name, d := range deployments() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, base := d.start(t)
			for _, run := range slices.Concat(shellChecks, frontChecks, reviewChecks, callChecks, keyboardChecks) {
				t.Run(run.name(), func(t *testing.T) {
					r.awaitExecutor(t)
					run(openSite(chromium, t, r, base, strings.ToLower(run.name())))
				})
			}
		})
	}
}

// start returns a rig for clients, and the address for browsers.
func (d deployment) start(t *testing.T) (r *rig, base string) {
	var config refserver.Config
	if d.postgres {
		store := must(postgres.Open(t.Context(), postgrestest.URL(t)))
		t.Cleanup(func() { _ = store.Close() })
		config.Store = store
	}
	if d.roles {
		config.Roles = []refserver.Role{refserver.RoleGateway, refserver.RoleWorker}
	}
	r = startWith(t, config)
	var handler http.Handler = r.Platform
	if d.roles {
		config = r.Config
		config.Roles = []refserver.Role{refserver.RoleAPI}
		r.Server = qilbeetest.StartWithoutExecutor(t, config)
		handler = routeByRole(r.Platform, handler)
		r.URL = listen(t, httptest.NewServer(handler))
		r.Client = r.Connect(t, r.Token, "")
		r.bePatient()
	}
	base = listen(t, httptest.NewServer(http.StripPrefix(d.prefix, handler)))
	if d.tls {
		server := must(url.Parse(base))
		base = listen(t, httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(server)
			r.SetXForwarded()
			r.Out.Host = r.In.Host
		}}))
	}
	return r, base + d.prefix
}

// routeByRole has the rule of deploy/proxy/haproxy.cfg.
func routeByRole(api, gateway http.Handler) http.Handler {
	forGateway := regexp.MustCompile(`^/v1/scopes/[^/]+/(invocations|mcp)(/|$)`)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if forGateway.MatchString(r.URL.Path) {
			gateway.ServeHTTP(w, r)
			return
		}
		api.ServeHTTP(w, r)
	})
}

func listen(t *testing.T, server *httptest.Server) string {
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// awaitExecutor undoes what an earlier check did to the executor.
func (r *rig) awaitExecutor(t *testing.T) {
	r.cut.Store(false)
	r.frozen.Store(false)
	sandboxtest.Eventually(t, "the executor is healthy", func() bool {
		return slices.ContainsFunc(
			must(client.Collect(r.Client.Executors(t.Context()))),
			func(e contracts.ExecutorStatus) bool { return e.Healthy },
		)
	})
}
