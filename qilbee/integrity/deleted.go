package integrity

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

// tenants is package access's, which imports this one.
const tenants storage.Table[contracts.Tenant] = "tenant"

// followsFromDeletion reports whether a record's fault is only that its tenant was deleted: the exam
// met a tombstone of such a tenant, or the deletion is under way, and has reached only some of its records.
func followsFromDeletion(ctx context.Context, w *tracedStore, record storage.Record) bool {
	standingOf := func(tenant string) contracts.TenantStanding {
		row, _ := tenants.Get(ctx, w, contracts.Namespace{}, tenant) // w notes a read that fails
		return row.Value.Standing
	}
	if w.tombstoneOf != "" {
		return standingOf(w.tombstoneOf).Gone()
	}
	return record.Tenant != "" && standingOf(record.Tenant) == contracts.TenantDeleting
}
