package httpapi

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/qilbee-tools/platform/contracts"
)

type anyRoleKey struct{}

// AnyRole is the API with every route, whatever the server's roles. It is for MCP and the
// console, which call the API in this process, where no proxy can route their requests.
func AnyRole(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		api.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), anyRoleKey{}, true)))
	})
}

func (s *server) checkRole(ctx huma.Context, next func(huma.Context)) {
	role, served := "api", s.Rest
	if strings.HasPrefix(ctx.Operation().Path, inScope+"/invocations") {
		role, served = "gateway", s.Calls
	}
	if ctx.Operation().Path == filePath { // both callers and authors send files
		served = s.Calls || s.Rest
	}
	if !served && ctx.Context().Value(anyRoleKey{}) == nil {
		s.fail(ctx, contracts.Misdirected.Errorf("this route needs a server with the %s role", role))
		return
	}
	next(ctx)
}
