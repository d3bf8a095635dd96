package usage

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage"
)

// Settled is a place in a scope's list of settled calls.
type Settled struct {
	Cursor string
	// Call is nil where late evidence corrected an earlier entry.
	Call *contracts.CallSummary
	// Damage is set, and Call is nil, if the entry cannot be read.
	Damage error
}

// SettledBefore goes on from a cursor through the calls that settled before a time, oldest
// first, and never those on hidden cases. It is for a service that has authorised its caller.
func SettledBefore(
	ctx context.Context, store storage.Store, in contracts.Namespace, cursor string, before time.Time, limit int,
) (list []Settled, err error) {
	shelf := invocation.Shelf(false)
	rows, err := entries.Salvage(
		ctx, store, storage.Query{Tenant: in.Tenant, Scope: in.Scope, Prefix: shelf, After: cursor, Limit: limit},
	)
	for end := shelf + storage.Rank(before); len(rows) > 0 && rows[0].Key.ID < end; rows = rows[1:] {
		list = append(list, Settled{rows[0].Key.ID, rows[0].Value.Call, rows[0].Damage})
	}
	return list, err
}
