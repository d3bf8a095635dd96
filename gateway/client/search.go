package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
)

// Search returns up to limit released tools, at most 100, best first. With no words, they come by name.
func (c *Client) Search(ctx context.Context, words string, limit int) (contracts.Found, error) {
	query := url.Values{"q": {words}, "limit": {strconv.Itoa(limit)}}
	return send[contracts.Found](ctx, c, http.MethodGet, c.scoped("search")+"?"+query.Encode(), nil)
}

// Calls returns a page of the settled calls, newest first. A filtered one may be short, and still have a next.
func (c *Client) Calls(
	ctx context.Context,
	filter contracts.CallFilter,
	page contracts.PageRequest,
) (contracts.Page[contracts.CallSummary], error) {
	query := url.Values{
		"tool": {
			filter.Tool,
		},
		"caller":   {filter.Caller},
		"state":    {string(filter.State)},
		"released": {strconv.FormatBool(filter.Released)},
		"cursor":   {page.Cursor},
		"limit":    {strconv.Itoa(page.Size())},
	}
	return send[contracts.Page[contracts.CallSummary]](
		ctx,
		c,
		http.MethodGet,
		c.scoped("calls")+"?"+query.Encode(),
		nil,
	)
}

// Activity counts a tool's calls and failures by the hour.
func (c *Client) Activity(ctx context.Context, tool string) (contracts.Activity, error) {
	return send[contracts.Activity](ctx, c, http.MethodGet, c.scoped("tools", tool, "activity"), nil)
}
