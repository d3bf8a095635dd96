// Package meter totals each tenant's usage by day and by month, and the bytes that it stores.
//
// Only Count writes a scope's totals. It learns of calls from the feed, which it reads from the very first entry,
// and of all else from notes, which other services stage beside the records that they write.
package meter

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/qilbee/service/filequota"
	"github.com/qilbee-tools/platform/storage"
)

// Service reads and keeps the totals.
type Service struct{ Gate access.Gate }

// Used is what a tenant has used in a period so far, and what it stores now. It leaves out hidden cases (R6).
type Used struct{ Calls, CPUMS, StoredBytes int64 }

// UsedIn reads that for the UTC day or month of a time, in a few reads. It is for a service that has authorised its caller.
func UsedIn(ctx context.Context, store storage.Store, tenant string, per contracts.Period, at time.Time) (Used, error) {
	period := monthOf(at)
	if per == contracts.PerDay {
		period = dayOf(at)
	}
	sums, err := scanAll(ctx, store, totals, tenant, period+"/"+feed.ListPrefix(false))
	if err != nil {
		return Used{}, err
	}
	scopes, err := scanAll(ctx, store, accounts, "", tenant+"/")
	if err != nil {
		return Used{}, err
	}
	var used Used
	used.StoredBytes, err = filequota.Stored(ctx, store, tenant)
	for _, sum := range sums {
		used.Calls += sum.Value.Calls
		used.CPUMS += sum.Value.CPUMS
	}
	for _, scope := range scopes {
		used.StoredBytes += scope.Value.Stored.of(false)
	}
	return used, err
}

func scanAll[T any](
	ctx context.Context, store storage.Store, table storage.Table[T], tenant, prefix string,
) (all []storage.Salvaged[T], _ error) {
	for query := (storage.Query{Tenant: tenant, Prefix: prefix, Limit: 500}); ; {
		rows, err := table.Salvage(ctx, store, query)
		all = append(all, rows...)
		if err != nil || len(rows) < query.Limit {
			return all, err
		}
		query.After = rows[len(rows)-1].Key.ID
	}
}
