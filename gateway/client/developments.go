package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// Develop asks for a tool or a repair, once for this id.
func (c *Client) Develop(
	ctx context.Context,
	id string,
	request contracts.DevelopmentRequest,
) (contracts.Development, error) {
	return send[contracts.Development](ctx, c, http.MethodPut, c.scoped("developments", id), request)
}

// Development reads a development, after waiting up to 30 seconds of wait for it to end or, if after is above 0, to pass that revision.
func (c *Client) Development(
	ctx context.Context,
	id string,
	after int,
	wait time.Duration,
) (contracts.Development, error) {
	return send[contracts.Development](
		ctx,
		c,
		http.MethodGet,
		c.scoped("developments", id)+waitQuery(wait)+"&after="+strconv.Itoa(after),
		nil,
	)
}

// Developments lists a tool's developments, or with no name every tool's, newest first.
func (c *Client) Developments(ctx context.Context, tool string) iter.Seq2[contracts.Development, error] {
	return list[contracts.Development](ctx, c, c.scoped("developments"), url.Values{"tool": {tool}})
}

// Brief reads what a development's worker is given.
func (c *Client) Brief(ctx context.Context, id string) (contracts.Brief, error) {
	return send[contracts.Brief](ctx, c, http.MethodGet, c.scoped("developments", id, "brief"), nil)
}

// Attempt reads an attempt's source and test results. It is contracts.NotFound for one that gave no source.
func (c *Client) Attempt(ctx context.Context, id string, number int) (contracts.AttemptDetail, error) {
	return send[contracts.AttemptDetail](
		ctx,
		c,
		http.MethodGet,
		c.scoped("developments", id, "attempts", strconv.Itoa(number)),
		nil,
	)
}

// CancelDevelopment asks that a development stop. It has stopped only if the answer is final.
func (c *Client) CancelDevelopment(ctx context.Context, id string) (contracts.Development, error) {
	return send[contracts.Development](ctx, c, http.MethodPost, c.scoped("developments", id, "cancel"), nil)
}

// ResolveDevelopment closes a development that is pending_or_unknown.
func (c *Client) ResolveDevelopment(ctx context.Context, id, reason string) (contracts.Development, error) {
	return send[contracts.Development](
		ctx,
		c,
		http.MethodPost,
		c.scoped("developments", id, "resolve"),
		contracts.ResolveRequest{Reason: reason},
	)
}

// Claim leases a waiting development from any of the key's scopes, once for this id.
func (c *Client) Claim(ctx context.Context, id string, request contracts.ClaimRequest) (contracts.Claim, error) {
	return send[contracts.Claim](ctx, c, http.MethodPut, path("claims", id), request)
}

// RenewLease starts the term of a worker's lease again.
func (c *Client) RenewLease(ctx context.Context, development string, fence int) (contracts.Development, error) {
	return send[contracts.Development](
		ctx,
		c,
		http.MethodPost,
		c.scoped("developments", development, "renew"),
		contracts.RenewalRequest{Fence: fence},
	)
}

// ReportWork gives one step of a worker's, once for this id.
func (c *Client) ReportWork(
	ctx context.Context,
	development, id string,
	report contracts.WorkerReport,
) (contracts.Development, error) {
	return send[contracts.Development](
		ctx,
		c,
		http.MethodPut,
		c.scoped("developments", development, "reports", id),
		report,
	)
}
