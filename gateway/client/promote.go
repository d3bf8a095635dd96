package client

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

// Promotion carries a tool's current release, with its cases, to another scope.
type Promotion struct {
	// Request is for Evaluate in the other scope. Publish its decision there. If it is refused with
	// contracts.UnknownFile, download the files of its cases' inputs, and upload them in that scope.
	Request contracts.EvaluationRequest
	// Release is the one that is carried.
	Release contracts.Release
	// HiddenCases is how many of the request's cases are hidden.
	HiddenCases int
	// HiddenLeft is whether the tool has hidden cases which the key may not carry.
	HiddenLeft bool
}

// PreparePromotion reads a tool in the client's scope, and changes nothing. Hidden cases
// come along only for a key that may both read them and add them: with audit and policy_admin.
func (c *Client) PreparePromotion(ctx context.Context, name string) (p Promotion, err error) {
	tool, err := c.Tool(ctx, name)
	if err != nil {
		return p, err
	}
	if tool.Release == nil {
		return p, contracts.NotReleased.Errorf("%s has no release in the scope %q: ship it first", name, c.Scope())
	}
	visible, err := c.VisibleSuite(ctx, name)
	if err != nil {
		return p, err
	}
	push := contracts.PushRequest{Promote: contracts.Promotion{Scope: c.Scope(), Artifact: tool.Release.Artifact}}
	p.Release, p.Request = *tool.Release, contracts.EvaluationRequest{Tool: name, Push: &push, Cases: visible.Cases}
	p.Request.KeepRollbacks = true
	if tool.HiddenSuite == "" {
		return p, nil
	}
	me, err := c.Me(ctx)
	p.HiddenLeft = !me.Can(contracts.CanAudit) || !me.Can(contracts.CanPolicyAdmin)
	if err != nil || p.HiddenLeft {
		return p, err
	}
	hidden, err := c.HiddenSuite(ctx, tool.HiddenSuite)
	for _, held := range hidden.Remaining().Cases {
		held.Hidden = true
		p.Request.Cases = append(p.Request.Cases, held)
		p.HiddenCases++
	}
	return p, err
}
