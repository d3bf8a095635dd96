package gateway

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage"
)

// censusLimit keeps a census cheap when something has gone badly wrong.
const censusLimit = 10_000

// Open lists a scope's calls that are not final, oldest first, as they are
// stored. An auditor gets the hidden ones too, before the rest.
func (g *Gateway) Open(
	ctx context.Context, caller contracts.Principal, scope string, page contracts.PageRequest,
) (contracts.Page[contracts.Receipt], error) {
	if _, err := g.gate.InScope(
		ctx, caller, scope, "call.list", contracts.CanRead, contracts.CanResolve, contracts.CanAudit,
	); err != nil {
		return contracts.Page[contracts.Receipt]{}, err
	}
	open, err := invocations.Page(
		ctx, g.store,
		storage.Query{Index: storage.ByRank, Tenant: caller.Tenant, Scope: scope, Prefix: invocation.Shelves(caller)},
		page,
	)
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

// Census counts, across all tenants, up to 10,000 of the calls that are
// pending_or_unknown. It leaves out those still within their time to dispatch,
// since every call starts in that state.
func (g *Gateway) Census(ctx context.Context) (map[contracts.Namespace]Unknowns, error) {
	now, err := storage.Now(ctx, g.store)
	if err != nil {
		return nil, err
	}
	open, err := invocations.Salvage(
		ctx, g.store, storage.Query{Index: storage.ByDue, DueBy: now.Add(time.Hour), Limit: censusLimit},
	)
	census := map[contracts.Namespace]Unknowns{}
	for _, row := range open {
		if v := row.Value; v.State == contracts.StateUnknown && v.Overdue(now) {
			before := census[v.Namespace]
			census[v.Namespace] = Unknowns{before.Count + 1, max(before.OldestAge, now.Sub(v.ReservedAt))}
		}
	}
	return census, err
}
