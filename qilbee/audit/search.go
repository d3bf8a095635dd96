package audit

import (
	"cmp"
	"context"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

// maxRead bounds the work of one page, since the log has no index but time.
const maxRead = 5000

// Search is Page with only the entries that match. A page that is not the last may be short, or empty.
func Search(
	ctx context.Context,
	store storage.Store,
	tenant string,
	filter contracts.AuditFilter,
	request contracts.PageRequest,
) (contracts.Page[contracts.AuditEntry], error) {
	if !filter.Before.IsZero() {
		before, _, _ := strings.Cut(storage.Rank(filter.Before), "-")
		request.Cursor = cmp.Or(request.Cursor, before)
	}
	filter.Text = strings.ToLower(filter.Text)
	keep := func(e contracts.AuditEntry) bool { return matches(filter, e) }
	return entries.PageWhere(ctx, store, storage.Query{Tenant: tenant, Reverse: true}, request, maxRead, keep)
}

// matches wants the filter's text in lower case.
func matches(f contracts.AuditFilter, e contracts.AuditEntry) bool {
	switch {
	case f.Actor != "" && f.Actor != e.Actor && f.Actor != e.Detail["person"],
		f.Action != "" && !strings.HasPrefix(e.Action+".", f.Action+"."),
		f.Scope != "" && f.Scope != e.Scope,
		f.Refused && e.Detail["refused"] == "":
		return false
	}
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), f.Text) }
	for _, value := range e.Detail {
		if has(value) {
			return true
		}
	}
	return has(e.Target)
}
