package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

// OfSecret holds the parameters of a route under a secret.
type OfSecret struct {
	Scoped
	Name string `path:"name"`
}

type secretRequest struct {
	OfSecret
	Body contracts.SecretRequest
}

func (s *server) permissionRoutes() {
	handle(s, route{"POST " + inScope + "/tools/{tool}/grants", "grant", "Add to a tool's permissions, or withdraw some", 0},
		func(ctx context.Context, caller contracts.Principal, r *toolWrite[contracts.GrantRequest]) (contracts.Tool, error) {
			return s.Registry.Grant(ctx, caller, r.Scope, r.Tool, r.Body)
		})
	handle(s, route{"PUT " + inScope + "/secrets/{name}", "set-secret", "Store or rotate a secret", 0},
		func(ctx context.Context, caller contracts.Principal, r *secretRequest) (contracts.Secret, error) {
			return s.Secrets.Set(ctx, caller, r.Scope, r.Name, r.Body)
		})
	handle(s, route{"DELETE " + inScope + "/secrets/{name}", "remove-secret", "Blank a secret", 0},
		func(ctx context.Context, caller contracts.Principal, r *OfSecret) (contracts.Secret, error) {
			return s.Secrets.Remove(ctx, caller, r.Scope, r.Name)
		})
	listInScope(s, route{"GET " + inScope + "/secrets", "list-secrets", "List the secrets, without their values", 0}, s.Secrets.List)
}
