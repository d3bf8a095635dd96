package client

import (
	"context"
	"net/http"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// Erase starts an erasure in a tenant, once for this id. It goes on whether or not anyone waits for it.
func (c *Client) Erase(
	ctx context.Context,
	tenant, id string,
	request contracts.ErasureRequest,
) (contracts.Erasure, error) {
	return send[contracts.Erasure](ctx, c, http.MethodPut, path("tenants", tenant, "erasures", id), request)
}

// Erasure reads an erasure, after waiting up to 30 seconds of wait for it to end.
func (c *Client) Erasure(ctx context.Context, tenant, id string, wait time.Duration) (contracts.Erasure, error) {
	return send[contracts.Erasure](ctx, c, http.MethodGet, path("tenants", tenant, "erasures", id)+waitQuery(wait), nil)
}

// Retention reads how long a tenant's calls keep their inputs and results.
func (c *Client) Retention(ctx context.Context, tenant string) (contracts.Retention, error) {
	return send[contracts.Retention](ctx, c, http.MethodGet, path("tenants", tenant, "retention"), nil)
}

// SetRetention changes that, for the calls that have settled already too.
func (c *Client) SetRetention(
	ctx context.Context,
	tenant string,
	retention contracts.Retention,
) (contracts.Retention, error) {
	return send[contracts.Retention](ctx, c, http.MethodPut, path("tenants", tenant, "retention"), retention)
}
