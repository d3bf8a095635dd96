package signin

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
)

const metadataPath = "/.well-known/oauth-protected-resource"

// resourceMetadata is the document of RFC 9728.
type resourceMetadata struct {
	Resource string   `json:"resource"`
	Name     string   `json:"resource_name"`
	Servers  []string `json:"authorization_servers"`
	Methods  []string `json:"bearer_methods_supported"`
	Scopes   []string `json:"scopes_supported,omitempty"`
}

// Advertise tells clients where to get a token. It serves the metadata of the API and of each
// MCP endpoint, and points to it in each 401 of next. No URL in either comes from a request's Host.
func (p *Provider) Advertise(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path, ok := strings.CutPrefix(r.URL.Path, metadataPath); ok {
			p.serveMetadata(w, r, path)
			return
		}
		next.ServeHTTP(challenger{w, r, p}, r)
	})
}

// serveMetadata answers for any scope's name, so it tells a stranger nothing of which exist.
func (p *Provider) serveMetadata(w http.ResponseWriter, r *http.Request, path string) {
	resource, ok := resourceAt(path)
	if public, err := url.Parse(p.config.base()); !ok && err == nil && strings.HasPrefix(path, public.Path) {
		// RFC 9728 puts a prefix after the well-known path, where a host may route it here too.
		resource, ok = resourceAt(strings.TrimPrefix(path, public.Path))
	}
	w.Header().Set("Access-Control-Allow-Origin", "*")
	if !ok || (r.Method != http.MethodGet && r.Method != http.MethodHead) {
		problem.From(contracts.NotFound.Errorf("there is no such metadata")).ServeHTTP(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(resourceMetadata{
		Resource: p.config.base() + resource, Name: "Qilbee", Servers: []string{p.config.Issuer},
		Methods: []string{"header"}, Scopes: p.config.APIScopes,
	})
}

// resourceAt returns the path of an MCP endpoint, or "" for the API as a whole.
func resourceAt(path string) (resource string, exact bool) {
	if _, ok := mcpScope(path); ok {
		return strings.TrimSuffix(path, "/"), true
	}
	return "", path == "" || path == "/"
}

func mcpScope(path string) (scope string, ok bool) {
	rest, inScope := strings.CutPrefix(path, "/v1/scopes/")
	scope, isMCP := strings.CutSuffix(strings.TrimSuffix(rest, "/"), "/mcp")
	return scope, inScope && isMCP && contracts.CheckName("scope", scope) == nil
}

// challenger completes the WWW-Authenticate header of a refusal.
type challenger struct {
	http.ResponseWriter
	request  *http.Request
	provider *Provider
}

func (c challenger) WriteHeader(status int) {
	if status == http.StatusUnauthorized {
		resource, _ := resourceAt(c.request.URL.Path)
		challenge := `Bearer resource_metadata="` + c.provider.config.base() + metadataPath + resource + `"`
		if c.request.Header.Get("Authorization") != "" {
			challenge += `, error="invalid_token"`
		}
		c.Header().Set("WWW-Authenticate", challenge)
	}
	c.ResponseWriter.WriteHeader(status)
}

// Unwrap is for http.ResponseController.
func (c challenger) Unwrap() http.ResponseWriter { return c.ResponseWriter }

// Flush implements http.Flusher, for streams.
func (c challenger) Flush() { _ = http.NewResponseController(c.ResponseWriter).Flush() }
