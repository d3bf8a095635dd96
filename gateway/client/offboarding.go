package client

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// SuspendTenant stops a tenant's keys, sessions and jobs, and returns once that holds on every server.
func (c *Client) SuspendTenant(ctx context.Context, name string) (contracts.Tenant, error) {
	return post[contracts.Tenant](ctx, c, path("tenants", name, "suspend"), nil)
}

// ResumeTenant ends a tenant's suspension.
func (c *Client) ResumeTenant(ctx context.Context, name string) (contracts.Tenant, error) {
	return post[contracts.Tenant](ctx, c, path("tenants", name, "resume"), nil)
}

// RequireIsolation has a tenant's code run under one isolation alone, or with "", under any. Follow it with a Move.
func (c *Client) RequireIsolation(ctx context.Context, name, isolation string) (contracts.Tenant, error) {
	request := contracts.IsolationRequest{Isolation: isolation}
	return put[contracts.Tenant](ctx, c, path("tenants", name, "isolation"), request)
}

// DeleteTenant stops a tenant for good, and starts to erase what it has. Follow that with TenantDeletion.
func (c *Client) DeleteTenant(ctx context.Context, name string) (contracts.TenantDeletion, error) {
	return put[contracts.TenantDeletion](ctx, c, path("tenants", name, "deletion"), nil)
}

// TenantDeletion reads a tenant's deletion, after waiting a while for it to end.
func (c *Client) TenantDeletion(
	ctx context.Context, name string, wait time.Duration,
) (contracts.TenantDeletion, error) {
	return get[contracts.TenantDeletion](ctx, c, path("tenants", name, "deletion")+waitQuery(wait))
}
