package client

import (
	"context"
	"errors"
	"iter"

	"github.com/qilbee-tools/platform/contracts"
)

// StartCanary gives an accepted candidate a share of a tool's new calls, once for this id. It
// is refused where Publish would be, and like Publish it waits for a replay if it needs one.
func (c *Client) StartCanary(
	ctx context.Context, tool, id string, request contracts.CanaryRequest,
) (contracts.CanaryStatus, error) {
	for {
		status, err := put[contracts.CanaryStatus](ctx, c, c.scoped("tools", tool, "canaries", id), request)
		if !errors.Is(err, contracts.StillOpen) || ctx.Err() != nil {
			return status, err
		}
	}
}

// PromoteCanary publishes a canary's decision. One that has ended is refused with contracts.ReleaseMismatch.
func (c *Client) PromoteCanary(
	ctx context.Context, tool, id string, promotion contracts.CanaryPromotion,
) (contracts.Release, error) {
	return postPastReplay[contracts.Release](ctx, c, c.scoped("tools", tool, "canaries", id, "promote"), promotion)
}

// StopCanary returns a canary's share of calls to the release. If it has ended already, the answer says how.
func (c *Client) StopCanary(ctx context.Context, tool, id string) (contracts.CanaryStatus, error) {
	return post[contracts.CanaryStatus](ctx, c, c.scoped("tools", tool, "canaries", id, "stop"), nil)
}

// Canaries reads a tool's running canary, and the one that ended last.
func (c *Client) Canaries(ctx context.Context, tool string) (contracts.ToolCanaries, error) {
	return get[contracts.ToolCanaries](ctx, c, c.scoped("tools", tool, "canaries"))
}

// RunningCanary is Canaries for a caller that needs the running one. Without one, the refusal is
// contracts.NotFound, and says how the last ended.
func (c *Client) RunningCanary(ctx context.Context, tool string) (none contracts.CanaryStatus, err error) {
	switch found, err := c.Canaries(ctx, tool); {
	case err != nil:
		return none, err
	case found.Running != nil:
		return *found.Running, nil
	case found.LastEnded != nil:
		return none, contracts.NotFound.Errorf(
			"%s has no canary running. The last one ended because %s", tool, found.LastEnded.Ended.Reason,
		)
	}
	return none, contracts.NotFound.Errorf("%s has had no canary", tool)
}

// RunningCanaries lists the scope's running canaries, by their tools' names.
func (c *Client) RunningCanaries(ctx context.Context) iter.Seq2[contracts.CanaryStatus, error] {
	return list[contracts.CanaryStatus](ctx, c, c.scoped("canaries"), nil)
}
