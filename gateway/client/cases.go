package client

import (
	"context"
	"net/url"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
)

// CasesPage is one page of a decision's visible cases of one kind.
func (c *Client) CasesPage(
	ctx context.Context, decision string, kind contracts.CaseKind, page contracts.PageRequest,
) (contracts.Page[contracts.CaseReport], error) {
	query := url.Values{"kind": {string(kind)}, "cursor": {page.Cursor}, "limit": {strconv.Itoa(page.Size())}}
	target := c.scoped("evaluations", decision, "cases") + "?" + query.Encode()
	return get[contracts.Page[contracts.CaseReport]](ctx, c, target)
}
