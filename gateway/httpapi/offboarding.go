package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

type deletionWait struct {
	Name   string `path:"name"`
	WaitMS int64  `query:"wait_ms" minimum:"0"`
}

func (s *server) offboardingRoutes() {
	handle(s, route{"POST /v1/tenants/{name}/suspend", "suspend-tenant", "Stop a tenant's keys, sessions and jobs"},
		func(ctx context.Context, caller contracts.Principal, r *adminItem) (contracts.Tenant, error) {
			return s.Offboarding.Suspend(ctx, caller, r.Name)
		})
	handle(s, route{"POST /v1/tenants/{name}/resume", "resume-tenant", "End a tenant's suspension"},
		func(ctx context.Context, caller contracts.Principal, r *adminItem) (contracts.Tenant, error) {
			return s.Offboarding.Resume(ctx, caller, r.Name)
		})
	handleBody(
		s,
		route{"PUT /v1/tenants/{name}/isolation", "isolate-tenant", "Require an isolation for all of a tenant's code"},
		accept(smallBody, "tenant.isolate", contracts.CanTenantAdmin),
		func(ctx context.Context, caller contracts.Principal, r *adminItem, body contracts.IsolationRequest) (contracts.Tenant, error) {
			return s.Moves.RequireIsolation(ctx, caller, r.Name, body)
		},
	)
	handle(s, route{"PUT /v1/tenants/{name}/deletion", "delete-tenant", "Start to delete a tenant, for good"},
		func(ctx context.Context, caller contracts.Principal, r *adminItem) (contracts.TenantDeletion, error) {
			return s.Offboarding.Delete(ctx, caller, r.Name)
		})
	handle(s, route{"GET /v1/tenants/{name}/deletion", "get-tenant-deletion", "Read the progress of a deletion"},
		func(ctx context.Context, caller contracts.Principal, r *deletionWait) (contracts.TenantDeletion, error) {
			return s.Offboarding.Deletion(ctx, caller, r.Name, milliseconds(r.WaitMS))
		})
}
