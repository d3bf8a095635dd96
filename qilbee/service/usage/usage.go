// Package usage lists settled calls, and totals how they went and what they consumed.
// It adds them up in the background, from the feed, so that calls share no counter.
package usage

import (
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

const (
	totals storage.Table[contracts.UsageTotal] = "usage_total"

	// damageDelay is how long an addition is put off while its total is damaged.
	damageDelay = 5 * time.Minute
)

// Service reads and keeps the totals.
type Service struct{ Gate access.Gate }

// Totals lists a scope's totals by tool, and then by caller.
func (s Service) Totals(
	ctx context.Context, caller contracts.Principal, scope string, page contracts.PageRequest,
) (contracts.Page[contracts.UsageTotal], error) {
	if _, err := s.Gate.InScope(ctx, caller, scope, "usage.list", contracts.CanRead, contracts.CanAudit); err != nil {
		return contracts.Page[contracts.UsageTotal]{}, err
	}
	query := storage.Query{Tenant: caller.Tenant, Scope: scope, Prefix: feed.ListableBy(caller)}
	return totals.Page(ctx, s.Gate.Store, query, page)
}

// Count is the feed.Consumer that keeps the totals and the hourly activity.
func (s Service) Count(ctx context.Context, tx *storage.Tx, in contracts.Namespace, items []feed.Item) error {
	sums, calls := map[string]contracts.UsageTotal{}, map[string][]contracts.CallSummary{}
	for _, item := range items {
		if item.Published == "" {
			continue
		}
		id := totalID(item.Adds)
		sums[id] = add(item.Adds, sums[id])
		if call := item.Call; call != nil && call.OfRelease() {
			calls[call.Tool] = append(calls[call.Tool], *call)
		}
	}
	for id, sum := range sums {
		switch total, err := totals.Get(ctx, s.Gate.Store, in, id); {
		case errors.Is(err, storage.ErrCorrupt): // it still counts once the total is repaired
			feed.Schedule(tx, in, feed.Entry{Adds: sum}, tx.Now.Add(damageDelay))
		case err != nil:
			return err
		default:
			total.Value = add(sum, total.Value)
			total.Put(tx)
		}
	}
	for tool, calls := range calls {
		if err := s.stageActivity(ctx, tx, in, tool, calls); err != nil && !errors.Is(err, storage.ErrCorrupt) {
			return err
		}
	}
	return nil
}

func totalID(t contracts.UsageTotal) string {
	return feed.ListPrefix(t.Hidden) + t.Tool + "/" + t.Caller
}

// add keeps the first total's tool and caller.
func add(t, more contracts.UsageTotal) contracts.UsageTotal {
	t.Calls += more.Calls
	t.WallMS += more.WallMS
	t.CPUMS += more.CPUMS
	t.Unmeasured += more.Unmeasured
	t.LowerBound = t.Unmeasured > 0
	return t
}
