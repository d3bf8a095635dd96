package replay

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/replay"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// recentCalls is how many of a tool's live calls a sample looks through.
	recentCalls = 10_000
	// maxErased erased calls in a row mean that retention has taken the older ones too.
	maxErased      = 200
	entriesPerPage = 1000
)

// choose samples the tool's recent live calls, to whichever release.
func (s *Service) choose(ctx context.Context, plan Plan) ([]string, error) {
	if plan.Baseline == plan.Candidate {
		return nil, nil
	}
	c := choice{store: s.store, in: plan.Namespace}
	query := storage.Query{
		Index: storage.ByRank, Tenant: plan.Tenant, Scope: plan.Scope, Reverse: true, Limit: entriesPerPage,
		Prefix: feed.ListPrefix(false) + plan.Tool + "/",
	}
	for more := true; more && c.offered < recentCalls && c.erased < maxErased; {
		rows, err := feed.Entries.Salvage(ctx, s.store, query)
		if err != nil {
			return nil, err
		}
		var live []feed.Entry
		for _, row := range rows {
			query.After = row.Rank
			if row.Value.Call != nil && row.Value.Call.OfRelease() {
				live = append(live, row.Value)
			}
		}
		if err := c.offer(ctx, live); err != nil {
			return nil, err
		}
		more = len(rows) == entriesPerPage
	}
	return c.sample.Calls(), nil
}

// choice is a sample being taken.
type choice struct {
	store  storage.Store
	in     contracts.Namespace
	sample replay.Sample
	// offered counts the calls so far, and erased the last of them that were erased.
	offered, erased int
}

// offer adds a page of calls, newest first, but not those that have expired and would only take others' places.
// Retention goes by age, so while the oldest is not erased, a call is read only if its entry lacks the input's key.
func (c *choice) offer(ctx context.Context, entries []feed.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	c.offered += len(entries)
	oldest, err := callstore.Invocations.SalvageOne(ctx, c.store, c.in, entries[len(entries)-1].Call.ID)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if oldest.Value.Erased || entry.Input == "" {
			call, err := callstore.Invocations.SalvageOne(ctx, c.store, c.in, entry.Call.ID)
			if err != nil {
				return err
			}
			if call.Value.Erased {
				c.erased++
			}
			if c.erased == maxErased {
				break
			}
			if call.Value.Erased || call.Value.Request.Input == "" { // as after damage, or a restore
				continue
			}
			entry.Input = feed.InputKey(call.Value.Request.Input)
		}
		c.erased = 0
		c.sample.Add(*entry.Call, entry.Input)
	}
	return nil
}
