package client

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

// Limits reads a tenant's quotas, and how much of each is used.
func (c *Client) Limits(ctx context.Context, tenant string) (contracts.TenantLimits, error) {
	return get[contracts.TenantLimits](ctx, c, path("tenants", tenant, "limits"))
}

// SetLimits sets or removes quotas: with the operator's key the operator's, and with a tenant's key its own.
func (c *Client) SetLimits(
	ctx context.Context, tenant string, request contracts.LimitsRequest,
) (contracts.TenantLimits, error) {
	return post[contracts.TenantLimits](ctx, c, path("tenants", tenant, "limits"), request)
}
