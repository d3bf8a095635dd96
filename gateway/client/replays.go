package client

import (
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
)

// Replay returns an accepted decision's recent replay, which it first makes if there is none.
func (c *Client) Replay(ctx context.Context, decision string) (contracts.Replay, error) {
	return postPastReplay[contracts.Replay](ctx, c, c.scoped("evaluations", decision, "replay"), nil)
}

// StartReplay is Replay that does not wait, so its replay may still be running. Follow it with LastReplay.
func (c *Client) StartReplay(ctx context.Context, decision string) (contracts.Replay, error) {
	return post[contracts.Replay](ctx, c, c.scoped("evaluations", decision, "replay")+"?no_wait=true", nil)
}

// LastReplay reads a decision's latest replay, however old. If it has had none, the refusal is contracts.NotFound.
func (c *Client) LastReplay(ctx context.Context, decision string) (contracts.Replay, error) {
	return get[contracts.Replay](ctx, c, c.scoped("evaluations", decision, "replay"))
}

// postPastReplay repeats a request for as long as it waits for a replay. The server does the waiting.
func postPastReplay[Reply any](ctx context.Context, c *Client, target string, message any) (Reply, error) {
	for {
		reply, err := post[Reply](ctx, c, target, message)
		if !errors.Is(err, contracts.StillOpen) || ctx.Err() != nil {
			return reply, err
		}
	}
}
