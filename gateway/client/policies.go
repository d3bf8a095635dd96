package client

import (
	"context"
	"iter"
	"net/http"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

func (c *Client) policyPath(tool string) string {
	if tool == "" {
		return c.scoped("policy")
	}
	return c.scoped("tools", tool, "policy")
}

// SetPolicy puts a policy in force for a tool, or with no name, for the scope's tools that have none.
func (c *Client) SetPolicy(
	ctx context.Context,
	tool string,
	spec contracts.PolicySpec,
) (contracts.PolicyStatus, error) {
	return send[contracts.PolicyStatus](ctx, c, http.MethodPut, c.policyPath(tool), spec)
}

// Policy reads the policy in force for a tool, or with no name, the scope's.
func (c *Client) Policy(ctx context.Context, tool string) (contracts.PolicyStatus, error) {
	return send[contracts.PolicyStatus](ctx, c, http.MethodGet, c.policyPath(tool), nil)
}

// Renew gives a tool a fresh error budget, once for this id.
func (c *Client) Renew(ctx context.Context, tool, id string) (contracts.PolicyStatus, error) {
	return send[contracts.PolicyStatus](ctx, c, http.MethodPut, c.scoped("tools", tool, "renewals", id), nil)
}

// CreateHoldout stores a hidden suite.
func (c *Client) CreateHoldout(ctx context.Context, cases []contracts.Case) (contracts.SuiteInfo, error) {
	return send[contracts.SuiteInfo](ctx, c, http.MethodPost, c.scoped("suites"), contracts.SuiteRequest{Cases: cases})
}

// Holdouts lists the scope's holdouts.
func (c *Client) Holdouts(ctx context.Context) iter.Seq2[contracts.SuiteInfo, error] {
	return list[contracts.SuiteInfo](ctx, c, c.scoped("suites"), nil)
}

// HiddenSuite reads a hidden suite.
func (c *Client) HiddenSuite(ctx context.Context, sum digest.Digest) (contracts.Suite, error) {
	return send[contracts.Suite](ctx, c, http.MethodGet, c.scoped("suites", string(sum)), nil)
}

// VisibleSuite reads the visible cases that a tool holds.
func (c *Client) VisibleSuite(ctx context.Context, tool string) (contracts.Suite, error) {
	return send[contracts.Suite](ctx, c, http.MethodGet, c.scoped("tools", tool, "cases"), nil)
}

// Export reads a decision with all its evidence.
func (c *Client) Export(ctx context.Context, decision string) (contracts.Export, error) {
	return send[contracts.Export](ctx, c, http.MethodGet, c.scoped("evaluations", decision, "export"), nil)
}

// Trial calls one side of a comparison, at most once under id. Repeat it until the receipt is final.
func (c *Client) Trial(
	ctx context.Context,
	evaluation, id string,
	request contracts.TrialRequest,
) (contracts.Receipt, error) {
	return send[contracts.Receipt](ctx, c, http.MethodPut, c.scoped("evaluations", evaluation, "trials", id), request)
}

// Report gives a comparison its outcomes.
func (c *Client) Report(
	ctx context.Context,
	evaluation string,
	outcomes contracts.Outcomes,
) (contracts.Evaluation, error) {
	return send[contracts.Evaluation](ctx, c, http.MethodPut, c.scoped("evaluations", evaluation, "report"), outcomes)
}
