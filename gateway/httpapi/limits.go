package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

func (s *server) limitRoutes() {
	const path = "/v1/tenants/{tenant}/limits"
	handleBody(
		s,
		route{"POST " + path, "set-limits", "Set or remove quotas: the operator's on a tenant, or a tenant's own"},
		accept(smallBody, "limits.set", contracts.CanTenantAdmin),
		func(ctx context.Context, caller contracts.Principal, r *tenantItem, body contracts.LimitsRequest) (contracts.TenantLimits, error) {
			return s.Limits.Set(ctx, caller, r.Tenant, body)
		},
	)
	handle(s, route{"GET " + path, "get-limits", "Read a tenant's quotas, and how much of each is used"},
		func(ctx context.Context, caller contracts.Principal, r *tenantItem) (contracts.TenantLimits, error) {
			return s.Limits.Get(ctx, caller, r.Tenant)
		})
}
