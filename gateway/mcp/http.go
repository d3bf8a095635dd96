package mcp

import (
	"cmp"
	"net/http"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/gateway/client"
)

// Mount serves Streamable HTTP at /v1/scopes/{scope}/mcp, and leaves the rest to
// the API. It keeps no session, so any server can take any request.
func Mount(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scope, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v1/scopes/"), "/")
		if scope == "" || strings.TrimSuffix(rest, "/") != "mcp" {
			api.ServeHTTP(w, r)
			return
		}
		c, err := connect(api, r, scope)
		if err != nil {
			problem.From(err).ServeHTTP(w, r)
			return
		}
		server := Server{Client: c, Author: true}.protocol()
		sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
			Stateless: true, JSONResponse: true, MaxRequestBodyBytes: maxMessageBytes, PropagateRequestCancellation: true,
			// That guards servers with no key, and would refuse a proxy on the same machine.
			DisableLocalhostProtection: true,
		}).ServeHTTP(w, r)
	})
}

// connect checks the key before the body is read.
func connect(api http.Handler, r *http.Request, scope string) (*client.Client, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		token = ""
	}
	c, errScope := client.Local(api, token, scope)
	me, err := c.Me(r.Context())
	if err := cmp.Or(err, errScope); err != nil || me.Reaches(scope) {
		return c, err
	}
	return nil, contracts.Forbidden.Errorf("this key does not reach the scope %s", scope)
}
