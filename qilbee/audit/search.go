package audit

import (
	"cmp"
	"context"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// maxRead bounds the work of one page, since the log has no index but time.
	maxRead   = 5000
	batchSize = 500
)

// Search is Page with only the entries that match. A page that is not the last may be short, or empty.
func Search(
	ctx context.Context,
	store storage.Store,
	tenant string,
	filter contracts.AuditFilter,
	request contracts.PageRequest,
) (page contracts.Page[contracts.AuditEntry], err error) {
	if !filter.Before.IsZero() {
		before, _, _ := strings.Cut(storage.Rank(filter.Before), "-")
		request.Cursor = cmp.Or(request.Cursor, before)
	}
	filter.Text = strings.ToLower(filter.Text)
	size := request.Size()
	for read := 0; ; request.Limit = batchSize {
		batch, err := entries.PageOfRows(ctx, store, storage.Query{Tenant: tenant, Reverse: true}, request)
		if err != nil {
			return page, err
		}
		for i, row := range batch.Items {
			if matches(filter, row.Value) {
				page.Items = append(page.Items, row.Value)
			}
			if len(page.Items) == size && i < len(batch.Items)-1 {
				page.Next = row.Key.ID
				return page, nil
			}
		}
		read += request.Size()
		if batch.Next == "" || len(page.Items) == size || read+batchSize > maxRead {
			page.Next = batch.Next
			return page, nil
		}
		request.Cursor = batch.Next
	}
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
