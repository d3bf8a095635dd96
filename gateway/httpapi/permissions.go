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

func (s *server) permissionRoutes() {
	handleBody(
		s,
		route{"POST " + inScope + "/tools/{tool}/grants", "grant", "Add to a tool's permissions, or withdraw some"},
		accept(smallBody, "tool.grant", contracts.CanPolicyAdmin),
		func(ctx context.Context, caller contracts.Principal, r *OfTool, body contracts.GrantRequest) (contracts.Tool, error) {
			return s.Registry.Grant(ctx, caller, r.Scope, r.Tool, body)
		},
	)
	handleBody(
		s,
		route{"PUT " + inScope + "/secrets/{name}", "set-secret", "Store or rotate a secret"},
		accept(smallBody, "secret.set", contracts.CanTenantAdmin),
		func(ctx context.Context, caller contracts.Principal, r *OfSecret, body contracts.SecretRequest) (contracts.Secret, error) {
			return s.Secrets.Set(ctx, caller, r.Scope, r.Name, body)
		},
	)
	handle(
		s,
		route{
			"DELETE " + inScope + "/secrets/{name}",
			"remove-secret",
			"Remove a secret, and destroy its older values",
		},
		func(ctx context.Context, caller contracts.Principal, r *OfSecret) (contracts.Secret, error) {
			return s.Secrets.Remove(ctx, caller, r.Scope, r.Name)
		},
	)
	listInScope(
		s, route{"GET " + inScope + "/secrets", "list-secrets", "List the secrets, without their values"},
		s.Secrets.List,
	)
}
