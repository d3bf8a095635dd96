package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

type erasureItem struct {
	Tenant string `path:"tenant"`
	ID     string `path:"id"`
}

type erasureWait struct {
	Tenant string `path:"tenant"`
	ID     string `path:"id"`
	WaitMS int64  `query:"wait_ms" minimum:"0" doc:"How long to wait for it to end."`
}

type tenantItem struct {
	Tenant string `path:"tenant"`
}

func (s *server) erasureRoutes() {
	const path = "/v1/tenants/{tenant}"
	handleBody(
		s,
		route{"PUT " + path + "/erasures/{id}", "erase", "Erase a call, or all of a tenant's, and the copies"},
		accept(smallBody, "erasure.start", contracts.CanTenantAdmin),
		func(ctx context.Context, caller contracts.Principal, r *erasureItem, body contracts.ErasureRequest) (contracts.Erasure, error) {
			return s.Erasure.Erase(ctx, caller, r.Tenant, r.ID, body)
		},
	)
	handle(
		s,
		route{"GET " + path + "/erasures/{id}", "get-erasure", "Read how far an erasure has come, and what it left"},
		func(ctx context.Context, caller contracts.Principal, r *erasureWait) (contracts.Erasure, error) {
			return s.Erasure.Erasure(ctx, caller, r.Tenant, r.ID, milliseconds(r.WaitMS))
		},
	)
	handleBody(
		s,
		route{"PUT " + path + "/retention", "set-retention", "Set how long calls keep their inputs and results"},
		accept(smallBody, "retention.set", contracts.CanTenantAdmin),
		func(ctx context.Context, caller contracts.Principal, r *tenantItem, body contracts.Retention) (contracts.Retention, error) {
			return s.Erasure.SetRetention(ctx, caller, r.Tenant, body)
		},
	)
	handle(s, route{"GET " + path + "/retention", "get-retention", "Read how long calls keep their inputs and results"},
		func(ctx context.Context, caller contracts.Principal, r *tenantItem) (contracts.Retention, error) {
			return s.Erasure.Retention(ctx, caller, r.Tenant)
		})
}
