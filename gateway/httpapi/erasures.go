package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

type erasureRequest struct {
	Tenant string `path:"tenant"`
	ID     string `path:"id"`
	Body   contracts.ErasureRequest
}

type erasureWait struct {
	Tenant string `path:"tenant"`
	ID     string `path:"id"`
	WaitMS int64  `query:"wait_ms" minimum:"0" doc:"How long to wait for it to end."`
}

type tenantItem struct {
	Tenant string `path:"tenant"`
}

type retentionRequest struct {
	Tenant string `path:"tenant"`
	Body   contracts.Retention
}

func (s *server) erasureRoutes() {
	const path = "/v1/tenants/{tenant}"
	handle(s, route{"PUT " + path + "/erasures/{id}", "erase", "Erase a call, or all of a tenant's, and the copies", 0},
		func(ctx context.Context, caller contracts.Principal, r *erasureRequest) (contracts.Erasure, error) {
			return s.Erasure.Erase(ctx, caller, r.Tenant, r.ID, r.Body)
		})
	handle(s, route{"GET " + path + "/erasures/{id}", "get-erasure", "Read how far an erasure has come, and what it left", 0},
		func(ctx context.Context, caller contracts.Principal, r *erasureWait) (contracts.Erasure, error) {
			return s.Erasure.Erasure(ctx, caller, r.Tenant, r.ID, milliseconds(r.WaitMS))
		})
	handle(s, route{"PUT " + path + "/retention", "set-retention", "Set how long calls keep their inputs and results", 0},
		func(ctx context.Context, caller contracts.Principal, r *retentionRequest) (contracts.Retention, error) {
			return s.Erasure.SetRetention(ctx, caller, r.Tenant, r.Body)
		})
	handle(s, route{"GET " + path + "/retention", "get-retention", "Read how long calls keep their inputs and results", 0},
		func(ctx context.Context, caller contracts.Principal, r *tenantItem) (contracts.Retention, error) {
			return s.Erasure.Retention(ctx, caller, r.Tenant)
		})
}
