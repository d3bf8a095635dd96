package refserver

import (
	"context"
	"net/http"
	"strings"

	"github.com/qilbee-tools/platform/refserver/console"
)

// withConsole gives the console every path that is not the API's, on a server with the api role.
func (p *Platform) withConsole(api http.Handler) http.Handler {
	p.console = console.New(console.Config{API: api, Store: p.config.Store, Log: p.config.Log})
	if !p.config.has(RoleAPI) {
		return api
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path+"/", "/v1/") || strings.HasPrefix(r.URL.Path, "/openapi") {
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
