package client

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

// BrokenTools reads a page of the scope's broken tools, by name. A page that is not the last may be short.
func (c *Client) BrokenTools(
	ctx context.Context, page contracts.PageRequest,
) (contracts.Page[contracts.BrokenTool], error) {
	return onePage[contracts.BrokenTool](ctx, c, c.scoped("broken-tools"), page)
}

// Broken says why a tool's current release is broken. It returns nil if it is not.
func (c *Client) Broken(ctx context.Context, tool string) (*contracts.BrokenTool, error) {
	page, err := get[contracts.Page[contracts.BrokenTool]](ctx, c, c.scoped("tools", tool, "broken"))
	if err != nil || len(page.Items) == 0 {
		return nil, err
	}
	return &page.Items[0], nil
}
