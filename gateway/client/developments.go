package client

import (
	"context"
	"iter"
	"net/url"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// Develop asks for a tool or a repair, once for this id.
func (c *Client) Develop(
	ctx context.Context, id string, request contracts.DevelopmentRequest,
) (contracts.Development, error) {
	return put[contracts.Development](ctx, c, c.scoped("developments", id), request)
}

// Development reads a development. It first waits for it to end or, if after is above 0, to pass that revision.
// It waits for at most wait, and at most 30 seconds.
func (c *Client) Development(
	ctx context.Context, id string, after int, wait time.Duration,
) (contracts.Development, error) {
	query := waitQuery(wait) + "&after=" + strconv.Itoa(after)
	return get[contracts.Development](ctx, c, c.scoped("developments", id)+query)
}

// Developments lists a tool's developments, or with no name every tool's, newest first.
func (c *Client) Developments(ctx context.Context, tool string) iter.Seq2[contracts.Development, error] {
	return list[contracts.Development](ctx, c, c.scoped("developments"), url.Values{"tool": {tool}})
}

// Brief reads what a development's worker is given.
func (c *Client) Brief(ctx context.Context, id string) (contracts.Brief, error) {
	return get[contracts.Brief](ctx, c, c.scoped("developments", id, "brief"))
}

// Attempt reads an attempt's source and test results. It is contracts.NotFound for one that gave no source.
func (c *Client) Attempt(ctx context.Context, id string, number int) (contracts.AttemptDetail, error) {
	return get[contracts.AttemptDetail](ctx, c, c.scoped("developments", id, "attempts", strconv.Itoa(number)))
}

// CancelDevelopment asks that a development stop. It has stopped only if the answer is final.
func (c *Client) CancelDevelopment(ctx context.Context, id string) (contracts.Development, error) {
	return post[contracts.Development](ctx, c, c.scoped("developments", id, "cancel"), nil)
}

// ResolveDevelopment closes a development that is pending_or_unknown.
func (c *Client) ResolveDevelopment(ctx context.Context, id, reason string) (contracts.Development, error) {
	request := contracts.ResolveRequest{Reason: reason}
	return post[contracts.Development](ctx, c, c.scoped("developments", id, "resolve"), request)
}

// Claim leases a waiting development from any of the key's scopes, once for this id.
func (c *Client) Claim(ctx context.Context, id string, request contracts.ClaimRequest) (contracts.Claim, error) {
	return put[contracts.Claim](ctx, c, path("claims", id), request)
}

// RenewLease starts the term of a worker's lease again.
func (c *Client) RenewLease(ctx context.Context, development string, fence int) (contracts.Development, error) {
	request := contracts.RenewalRequest{Fence: fence}
	return post[contracts.Development](ctx, c, c.scoped("developments", development, "renew"), request)
}

// ReportWork records one step of a worker, once for this id.
func (c *Client) ReportWork(
	ctx context.Context, development, id string, report contracts.WorkerReport,
) (contracts.Development, error) {
	return put[contracts.Development](ctx, c, c.scoped("developments", development, "reports", id), report)
}
