package client

import (
	"context"
	"iter"
	"net/url"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// Audit lists the tenant's audit log, newest first.
func (c *Client) Audit(ctx context.Context) iter.Seq2[contracts.AuditEntry, error] {
	return c.SearchAudit(ctx, contracts.AuditFilter{})
}

// AuditPage is one page of Audit.
func (c *Client) AuditPage(
	ctx context.Context, page contracts.PageRequest,
) (contracts.Page[contracts.AuditEntry], error) {
	return c.SearchAuditPage(ctx, contracts.AuditFilter{}, page)
}

// SearchAudit is Audit with only the entries that match.
func (c *Client) SearchAudit(ctx context.Context, filter contracts.AuditFilter) iter.Seq2[contracts.AuditEntry, error] {
	return list[contracts.AuditEntry](ctx, c, path("audit"), auditQuery(filter))
}

// SearchAuditPage is one page of SearchAudit. One that is not the last may be short, or empty.
func (c *Client) SearchAuditPage(
	ctx context.Context, filter contracts.AuditFilter, page contracts.PageRequest,
) (contracts.Page[contracts.AuditEntry], error) {
	query := auditQuery(filter)
	query.Set("cursor", page.Cursor)
	query.Set("limit", strconv.Itoa(page.Size()))
	return get[contracts.Page[contracts.AuditEntry]](ctx, c, path("audit")+"?"+query.Encode())
}

func auditQuery(f contracts.AuditFilter) url.Values {
	query := url.Values{}
	for name, value := range map[string]string{"actor": f.Actor, "action": f.Action, "scope": f.Scope, "text": f.Text} {
		if value != "" {
			query.Set(name, value)
		}
	}
	if f.Refused {
		query.Set("refused", "true")
	}
	if !f.Before.IsZero() {
		query.Set("before", f.Before.Format(time.RFC3339Nano))
	}
	return query
}
