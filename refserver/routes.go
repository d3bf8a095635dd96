package refserver

import (
	"context"
	"net/http"
	"strings"

	"github.com/qilbee-tools/platform/gateway/httpapi"
	"github.com/qilbee-tools/platform/gateway/mcp"
	"github.com/qilbee-tools/platform/refserver/console"
)

// routes serves the API and MCP, and on a server with the api role, gives the console every other path.
func (p *Platform) routes(services httpapi.Services) http.Handler {
	byRole := httpapi.New(services)
	local := byRole
	if services.Calls || services.Rest {
		local = httpapi.AnyRole(byRole)
	}
	p.local = local
	api := mcp.Mount(byRole, local, services.Budget)
	if p.provider != nil {
		api = p.provider.Advertise(api)
	}
	p.console = console.New(console.Config{API: local, Store: p.config.Store, Provider: p.provider, Log: p.config.Log})
	if !p.config.has(RoleAPI) {
		return api
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path+"/", "/v1/") || strings.HasPrefix(r.URL.Path, "/openapi") ||
			strings.HasPrefix(r.URL.Path, "/.well-known/") {
			api.ServeHTTP(w, r)
			return
		}
		p.console.ServeHTTP(w, r)
	})
}

// SignInLink returns a path that signs one browser in to the console with a
// key, within an hour. It works on any server of this store with the api role.
// Put the URL at which the platform is served before it, with any prefix.
func (p *Platform) SignInLink(ctx context.Context, token string) (string, error) {
	return p.console.SignInLink(ctx, token)
}
