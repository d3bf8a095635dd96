package client

import (
	"context"
	"iter"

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
	ctx context.Context, tool string, spec contracts.PolicySpec,
) (contracts.PolicyStatus, error) {
	return put[contracts.PolicyStatus](ctx, c, c.policyPath(tool), spec)
}

// Policy reads the policy in force for a tool, or with no name, the scope's.
func (c *Client) Policy(ctx context.Context, tool string) (contracts.PolicyStatus, error) {
	return get[contracts.PolicyStatus](ctx, c, c.policyPath(tool))
}

// Renew gives a tool a fresh error budget, once for this id.
func (c *Client) Renew(ctx context.Context, tool, id string) (contracts.PolicyStatus, error) {
	return put[contracts.PolicyStatus](ctx, c, c.scoped("tools", tool, "renewals", id), nil)
}

// CreateHoldout stores a hidden suite.
func (c *Client) CreateHoldout(ctx context.Context, cases []contracts.Case) (contracts.SuiteInfo, error) {
	return post[contracts.SuiteInfo](ctx, c, c.scoped("suites"), contracts.SuiteRequest{Cases: cases})
}

// Holdouts lists the scope's holdouts.
func (c *Client) Holdouts(ctx context.Context) iter.Seq2[contracts.SuiteInfo, error] {
	return list[contracts.SuiteInfo](ctx, c, c.scoped("suites"), nil)
}

// HiddenSuite reads a hidden suite.
func (c *Client) HiddenSuite(ctx context.Context, sum digest.Digest) (contracts.Suite, error) {
	return get[contracts.Suite](ctx, c, c.scoped("suites", string(sum)))
}

// VisibleSuite reads the visible cases that a tool holds.
func (c *Client) VisibleSuite(ctx context.Context, tool string) (contracts.Suite, error) {
	return get[contracts.Suite](ctx, c, c.scoped("tools", tool, "cases"))
}
