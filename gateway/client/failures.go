package client

import (
	"context"
	"iter"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
)

// Failures reads the failure groups of a release and its canaries. Release 0 means the current one.
func (c *Client) Failures(ctx context.Context, tool string, release int) (contracts.ReleaseFailures, error) {
	target := c.scoped("tools", tool, "failures")
	if release != 0 {
		target += "?release=" + strconv.Itoa(release)
	}
	return get[contracts.ReleaseFailures](ctx, c, target)
}

// FailureGroup reads one of a tool's failure groups.
func (c *Client) FailureGroup(ctx context.Context, tool, id string) (contracts.FailureGroup, error) {
	return get[contracts.FailureGroup](ctx, c, c.scoped("tools", tool, "failures", id))
}

// FailureGroups lists the failure groups of all tools and releases, by their first failures, newest first.
func (c *Client) FailureGroups(ctx context.Context) iter.Seq2[contracts.FailureGroup, error] {
	return list[contracts.FailureGroup](ctx, c, c.scoped("failures"), nil)
}
