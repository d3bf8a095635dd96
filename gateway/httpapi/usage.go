package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

type tenantMonth struct {
	Tenant string `path:"tenant"`
	Month  string `query:"month" doc:"In UTC, such as 2027-01. This month by default."`
}

type pagedMonth struct {
	Paged
	Month string `query:"month" doc:"In UTC, such as 2027-01. This month by default."`
}

func (s *server) usageRoutes() {
	handle(s, route{"GET /v1/tenants/{tenant}/usage", "get-monthly-usage", "Read a tenant's usage in a month"},
		func(ctx context.Context, caller contracts.Principal, r *tenantMonth) (contracts.MonthlyUsage, error) {
			return s.Meter.Month(ctx, caller, r.Tenant, r.Month)
		})
	handle(
		s,
		route{"GET /v1/usage", "list-monthly-usage", "List each tenant's usage in a month"},
		func(ctx context.Context, caller contracts.Principal, r *pagedMonth) (contracts.Page[contracts.MonthlyUsage], error) {
			return s.Meter.Tenants(ctx, caller, r.Month, r.page())
		},
	)
}
