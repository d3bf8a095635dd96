package client

import (
	"context"
	"iter"
	"net/url"

	"github.com/qilbee-tools/platform/contracts"
)

// MonthlyUsage reads a tenant's usage in a UTC month, such as 2027-01. An empty month is this one.
func (c *Client) MonthlyUsage(ctx context.Context, tenant, month string) (contracts.MonthlyUsage, error) {
	return get[contracts.MonthlyUsage](ctx, c, path("tenants", tenant, "usage")+"?month="+url.QueryEscape(month))
}

// UsageOfTenants lists that for every tenant that has a scope. It is for the operator.
func (c *Client) UsageOfTenants(ctx context.Context, month string) iter.Seq2[contracts.MonthlyUsage, error] {
	return list[contracts.MonthlyUsage](ctx, c, path("usage"), url.Values{"month": {month}})
}
