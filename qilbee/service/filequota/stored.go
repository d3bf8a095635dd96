package filequota

import (
	"context"

	"github.com/qilbee-tools/platform/storage"
)

// Stored is the size of a tenant's files.
func Stored(ctx context.Context, store storage.Store, tenant string) (bytes int64, err error) {
	rows, err := totals.Salvage(ctx, store, storage.Query{Tenant: tenant, Limit: totalsPerTenant})
	for _, row := range rows {
		bytes += row.Value
	}
	return max(bytes, 0), err
}
