package erasure

import (
	"context"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/audit"
)

// withCeiling returns a record's retention. An earlier version stored no ceiling, so there it is the last period that
// the audit log says the operator set. If the tenant has undone that, there is none: an upgrade must erase nothing.
func (s *Service) withCeiling(ctx context.Context, tenant string, r retention) (contracts.Retention, error) {
	if r.CeilingKnown || r.KeepMS == 0 {
		return r.Retention, nil
	}
	for request := (contracts.PageRequest{Limit: settledPerPage}); ; {
		page, err := audit.Page(ctx, s.store, tenant, request)
		for _, entry := range page.Items {
			if entry.Action == "retention.set" && entry.Detail["tenant"] == tenant {
				if ceiling, _ := strconv.ParseInt(entry.Detail["keep_ms"], 10, 64); ceiling >= r.KeepMS {
					r.CeilingMS = ceiling
				}
				return r.Retention, nil
			}
		}
		if err != nil || page.Next == "" {
			return r.Retention, err
		}
		request.Cursor = page.Next
	}
}
