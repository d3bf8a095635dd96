package client

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

// Waiting reads a page of the accepted revisions that await a person, newest first: one tool's, or with no name,
// the scope's. A page that is not the last may be short.
func (c *Client) Waiting(
	ctx context.Context, tool string, page contracts.PageRequest,
) (contracts.Page[contracts.Evaluation], error) {
	if tool == "" {
		return onePage[contracts.Evaluation](ctx, c, c.scoped("waiting"), page)
	}
	return onePage[contracts.Evaluation](ctx, c, c.scoped("tools", tool, "waiting"), page)
}

// Decline refuses an accepted decision for good, and returns its evaluation. A repeat changes nothing. If someone
// else was first, the refusal is contracts.AlreadyDecided or contracts.AlreadyPublished, and says who.
func (c *Client) Decline(ctx context.Context, evaluationID, reason string) (contracts.Evaluation, error) {
	target := c.scoped("evaluations", evaluationID, "decline")
	return post[contracts.Evaluation](ctx, c, target, contracts.DeclineRequest{Reason: reason})
}
