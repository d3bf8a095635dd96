package callstore

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

// countLimit keeps CountUnknown cheap when something has gone badly wrong.
const countLimit = 10_000

// Open lists a scope's calls that are not final, oldest first. An auditor gets the hidden ones too, before the rest.
func (c Calls) Open(
	ctx context.Context, caller contracts.Principal, scope string, page contracts.PageRequest,
) (contracts.Page[contracts.Receipt], error) {
	query := storage.Query{Index: storage.ByRank, Tenant: caller.Tenant, Scope: scope, Prefix: feed.ListableBy(caller)}
	open, err := Invocations.Page(ctx, c.Store, query, page)
	listed := contracts.Page[contracts.Receipt]{Next: open.Next}
	for _, v := range open.Items {
		listed.Items = append(listed.Items, v.Receipt(contracts.Result{}))
	}
	return listed, err
}

// Unknowns are the calls of one scope whose outcome is unknown.
type Unknowns struct {
	Count     int
	OldestAge time.Duration
}

// CountUnknown counts, across all tenants, up to 10,000 of the calls that are
// pending_or_unknown. It leaves out those still within their time to dispatch,
// since every call starts in that state.
func (c Calls) CountUnknown(ctx context.Context) (map[contracts.Namespace]Unknowns, error) {
	now, err := storage.Now(ctx, c.Store)
	if err != nil {
		return nil, err
	}
	open, err := Invocations.Salvage(
		ctx, c.Store, storage.Query{Index: storage.ByDue, DueBy: now.Add(time.Hour), Limit: countLimit},
	)
	counts := map[contracts.Namespace]Unknowns{}
	for _, row := range open {
		if v := row.Value; v.State == contracts.StateUnknown && v.Overdue(now) {
			before := counts[v.Namespace]
			counts[v.Namespace] = Unknowns{before.Count + 1, max(before.OldestAge, now.Sub(v.ReservedAt))}
		}
	}
	return counts, err
}
