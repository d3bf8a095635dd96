// Package usage lists settled calls, and totals how they went and what they consumed.
// A call leaves an entry of its own when it settles, and entries are folded
// into the totals in the background, so that calls share no counter.
package usage

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// An entry is due until it has been folded. Its ID orders it in its scope, and its rank among its tool's.
	entries storage.Table[entry]                = "usage_entry"
	totals  storage.Table[contracts.UsageTotal] = "usage_total"

	batch        = 100
	foldInterval = time.Second
	// damageDelay is how long an entry is put off while its total is damaged.
	damageDelay = 5 * time.Minute
)

type entry struct {
	// Adds is what to add to a total.
	Adds contracts.UsageTotal `json:"adds"`
	// Call is nil in an entry that only corrects an earlier one.
	Call *contracts.CallSummary `json:"call,omitzero"`
}

// Note stages the entry, if any, for a step of an invocation.
func Note(tx *storage.Tx, before, after invocation.Invocation, result *contracts.Result) {
	e, request := entry{Adds: difference(share(after), share(before))}, after.Request
	if e.Adds == (contracts.UsageTotal{}) {
		return
	}
	if e.Adds.Tool, e.Adds.Caller, e.Adds.Hidden = request.Tool, request.Caller, request.Hidden; e.Adds.Calls > 0 {
		e.Call = summarise(after.Receipt(*cmp.Or(result, new(contracts.Result))))
		e.Call.Draft = request.Draft || request.OfDraft
	}
	shelf, id := invocation.Shelf(request.Hidden), storage.Rank(tx.Now)
	row := entries.New(after.Namespace, shelf+id, e)
	row.Due, row.Rank = tx.Now, shelf+request.Tool+"/"+id
	row.Put(tx)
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
	total := contracts.UsageTotal{
		Calls:  1,
		WallMS: *cmp.Or(used.WallMS, new(int64)),
		CPUMS:  *cmp.Or(used.CPUMS, new(int64)),
	}
	if used.WallMS == nil || used.CPUMS == nil {
		total.Unmeasured = 1
	}
	return total
}

func difference(a, b contracts.UsageTotal) contracts.UsageTotal {
	return contracts.UsageTotal{
		Calls:      a.Calls - b.Calls,
		WallMS:     a.WallMS - b.WallMS,
		CPUMS:      a.CPUMS - b.CPUMS,
		Unmeasured: a.Unmeasured - b.Unmeasured,
	}
}

// Ledger reads and keeps the totals.
type Ledger struct{ Gate access.Gate }

// Totals lists a scope's totals by tool, and then by caller.
func (l Ledger) Totals(
	ctx context.Context, caller contracts.Principal, scope string, page contracts.PageRequest,
) (contracts.Page[contracts.UsageTotal], error) {
	if _, err := l.Gate.InScope(ctx, caller, scope, "usage.list", contracts.CanRead, contracts.CanAudit); err != nil {
		return contracts.Page[contracts.UsageTotal]{}, err
	}
	return totals.Page(
		ctx, l.Gate.Store, storage.Query{Tenant: caller.Tenant, Scope: scope, Prefix: invocation.Shelves(caller)}, page,
	)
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
	due, err := entries.Due(ctx, l.Gate.Store, tx.Now, batch)
	if err != nil {
		return 0, err
	}
	sums, counts := edits[contracts.UsageTotal]{}, edits[contracts.Activity]{}
	for _, row := range due {
		in, e, call := contracts.Namespace{Tenant: row.Key.Tenant, Scope: row.Key.Scope}, row.Value.Adds, row.Value.Call
		err := sums.edit(
			ctx,
			l.Gate.Store,
			totals,
			in,
			invocation.Shelf(e.Hidden)+e.Tool+"/"+e.Caller,
			func(t contracts.UsageTotal) contracts.UsageTotal {
				return contracts.UsageTotal{
					Tool:       e.Tool,
					Caller:     e.Caller,
					Hidden:     e.Hidden,
					Calls:      t.Calls + e.Calls,
					WallMS:     t.WallMS + e.WallMS,
					CPUMS:      t.CPUMS + e.CPUMS,
					Unmeasured: t.Unmeasured + e.Unmeasured,
					LowerBound: t.Unmeasured+e.Unmeasured > 0,
				}
			},
		)
		row.Due = time.Time{}
		switch {
		case errors.Is(err, storage.ErrCorrupt):
			row.Due = tx.Now.Add(damageDelay) // so that it still counts once the total is repaired
		case err == nil && call != nil && isOfRelease(*call):
			err = counts.edit(
				ctx, l.Gate.Store, activities, in, e.Tool,
				func(a contracts.Activity) contracts.Activity { return recent(count(a, *call), tx.Now) },
			)
		}
		if err != nil && !errors.Is(err, storage.ErrCorrupt) {
			return 0, err
		}
		row.Put(tx)
	}
	sums.put(tx)
	counts.put(tx)
	return len(due), nil
}

// edits gathers the changes to rows, since a commit may write each only once.
type edits[T any] map[storage.Key]storage.Row[T]

func (e edits[T]) edit(
	ctx context.Context, store storage.Store, table storage.Table[T], in contracts.Namespace, id string,
	change func(T) T,
) (err error) {
	row, seen := e[table.New(in, id, *new(T)).Key]
	if !seen {
		if row, err = table.Get(ctx, store, in, id); err != nil {
			return err
		}
	}
	row.Value = change(row.Value)
	e[row.Key] = row
	return nil
}

func (e edits[T]) put(tx *storage.Tx) {
	for _, row := range e {
		row.Put(tx)
	}
}
