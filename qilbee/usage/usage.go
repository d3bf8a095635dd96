// Package usage totals what calls consumed, by tool and caller. A call leaves an
// entry of its own when it settles, and entries are folded into the totals in
// the background, so that calls share no counter.
package usage

import (
	"cmp"
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// An entry is what to add to a total. It is due until it has been added.
	entries storage.Table[contracts.UsageTotal] = "usage_entry"
	totals  storage.Table[contracts.UsageTotal] = "usage_total"

	batch        = 100
	foldInterval = time.Second
)

// Note stages the entry, if any, for a step of an invocation.
func Note(tx *storage.Tx, before, after invocation.Invocation) {
	if entry := difference(share(after), share(before)); entry != (contracts.UsageTotal{}) {
		entry.Tool, entry.Caller, entry.Hidden = after.Request.Tool, after.Request.Caller, after.Request.Hidden
		row := entries.New(after.Namespace, storage.NewID(), entry)
		row.Due = tx.Now
		row.Put(tx)
	}
}

// share is what an invocation adds to its total. Late evidence changes it.
func share(v invocation.Invocation) contracts.UsageTotal {
	if !v.State.Final() {
		return contracts.UsageTotal{}
	}
	var used contracts.Usage
	if evidence := v.Outcome(); evidence != nil {
		used = evidence.Usage
	}
	total := contracts.UsageTotal{Calls: 1, WallMS: *cmp.Or(used.WallMS, new(int64)), CPUMS: *cmp.Or(used.CPUMS, new(int64))}
	if used.WallMS == nil || used.CPUMS == nil {
		total.Unmeasured = 1
	}
	return total
}

func difference(a, b contracts.UsageTotal) contracts.UsageTotal {
	return contracts.UsageTotal{Calls: a.Calls - b.Calls, WallMS: a.WallMS - b.WallMS, CPUMS: a.CPUMS - b.CPUMS, Unmeasured: a.Unmeasured - b.Unmeasured}
}

// Ledger reads and keeps the totals.
type Ledger struct{ Gate access.Gate }

// Totals lists a scope's totals by tool, and then by caller.
func (l Ledger) Totals(ctx context.Context, caller contracts.Principal, scope string, page contracts.PageRequest) (contracts.Page[contracts.UsageTotal], error) {
	if _, err := l.Gate.InScope(ctx, caller, scope, "usage.list", contracts.CanRead, contracts.CanAudit); err != nil {
		return contracts.Page[contracts.UsageTotal]{}, err
	}
	return totals.Page(ctx, l.Gate.Store, storage.Query{Tenant: caller.Tenant, Scope: scope, Prefix: invocation.Shelves(caller)}, page)
}

// Run folds entries until ctx ends. Any number may run at once: an entry's
// version is its fence, and it leaves the queue in the commit that adds it.
func (l Ledger) Run(ctx context.Context) {
	for ctx.Err() == nil {
		folded := 0
		err := storage.Transact(ctx, l.Gate.Store, func(tx *storage.Tx) (err error) {
			folded, err = l.fold(ctx, tx)
			return err
		})
		if err != nil && ctx.Err() == nil {
			l.Gate.Log.WarnContext(ctx, "fold usage", "error", err)
		}
		if err != nil || folded < batch {
			select {
			case <-time.After(foldInterval):
			case <-ctx.Done():
			}
		}
	}
}

func (l Ledger) fold(ctx context.Context, tx *storage.Tx) (int, error) {
	due, err := entries.Scan(ctx, l.Gate.Store, storage.Query{Index: storage.ByDue, DueBy: tx.Now, Limit: batch})
	if err != nil {
		return 0, err
	}
	touched := map[storage.Key]storage.Row[contracts.UsageTotal]{}
	for _, entry := range due {
		in, e := contracts.Namespace{Tenant: entry.Key.Tenant, Scope: entry.Key.Scope}, entry.Value
		key := totals.New(in, invocation.Shelf(e.Hidden)+e.Tool+"/"+e.Caller, e).Key
		row, seen := touched[key]
		if !seen {
			if row, err = totals.Get(ctx, l.Gate.Store, in, key.ID); err != nil {
				return 0, err
			}
		}
		t := row.Value
		row.Value = contracts.UsageTotal{
			Tool: e.Tool, Caller: e.Caller, Hidden: e.Hidden, Calls: t.Calls + e.Calls, WallMS: t.WallMS + e.WallMS, CPUMS: t.CPUMS + e.CPUMS,
			Unmeasured: t.Unmeasured + e.Unmeasured, LowerBound: t.Unmeasured+e.Unmeasured > 0,
		}
		touched[key] = row
		entry.Due = time.Time{}
		entry.Put(tx)
	}
	for _, row := range touched {
		row.Put(tx)
	}
	return len(due), nil
}
