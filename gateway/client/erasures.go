package client

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// Erase starts an erasure in a tenant, once for this id. It goes on whether or not anyone waits for it.
func (c *Client) Erase(
	ctx context.Context, tenant, id string, request contracts.ErasureRequest,
) (contracts.Erasure, error) {
	return put[contracts.Erasure](ctx, c, path("tenants", tenant, "erasures", id), request)
}

// Erasure reads an erasure, after waiting for it to end: for at most wait, and at most 30 seconds.
func (c *Client) Erasure(ctx context.Context, tenant, id string, wait time.Duration) (contracts.Erasure, error) {
	return get[contracts.Erasure](ctx, c, path("tenants", tenant, "erasures", id)+waitQuery(wait))
}

// Retention reads how long a tenant's calls keep their inputs and results.
func (c *Client) Retention(ctx context.Context, tenant string) (contracts.Retention, error) {
	return get[contracts.Retention](ctx, c, path("tenants", tenant, "retention"))
}

// SetRetention changes a tenant's retention. It also applies to calls that have already settled.
func (c *Client) SetRetention(
	ctx context.Context, tenant string, retention contracts.Retention,
) (contracts.Retention, error) {
	return put[contracts.Retention](ctx, c, path("tenants", tenant, "retention"), retention)
}
