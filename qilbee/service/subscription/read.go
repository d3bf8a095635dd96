package subscription

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// clockSkew keeps a new subscriber from missing a release that another server dates a little earlier.
	clockSkew = time.Second

	skipped = "subscribers miss the events of a damaged record: run qilbeed check"
)

// read returns about a batch of the events after a cursor, and the rank of the last entry that it covered.
func (s Service) read(ctx context.Context, from cursor) (events []contracts.Event, last string, err error) {
	rows, err := entries.Salvage(ctx, s.Store, storage.Query{Index: storage.ByRank, After: from.After, Limit: batch})
	if err != nil {
		return nil, "", err
	}
	last = from.After
	for _, row := range rows {
		switch e := row.Value; {
		case e.Calls != nil && e.Calls.First != "":
			calls, err := s.readSpan(ctx, *e.Calls)
			if err != nil {
				return nil, "", err
			}
			events = append(events, calls...)
		case e.Event == nil:
			s.Log.WarnContext(ctx, skipped, "entry", row.Key.ID, "error", row.Damage)
		case row.Key.ID >= storage.Rank(from.Since.Add(-clockSkew)):
			events = append(events, *e.Event)
		}
		last = row.Rank
		if len(events) >= batch {
			break
		}
	}
	return events, last, nil
}

// readSpan goes by positions and not by the count, since an entry that lands late leaves an empty item in the span.
func (s Service) readSpan(ctx context.Context, run span) (events []contracts.Event, _ error) {
	run.Last = cmp.Or(run.Last, run.First)
	// Until the feed has replaced a damaged watermark, the span would look empty.
	switch watermark, err := feed.Watermark(ctx, s.Store); {
	case err != nil:
		return nil, err
	case watermark < run.Last:
		return nil, errors.New("the feed's watermark is behind calls that it has published")
	}
	for after := run.First[:len(run.First)-1]; after < run.Last; {
		items, err := feed.Read(ctx, s.Store, run.Namespace, after, max(run.Items, 1))
		if err != nil || len(items) == 0 {
			return events, err
		}
		for _, item := range items {
			after = item.Position
			if item.Position < run.First || item.Position > run.Last {
				continue
			}
			if item.Damage != nil {
				s.Log.WarnContext(ctx, skipped, "tenant", run.Tenant, "scope", run.Scope, "error", item.Damage)
			}
			if event, ok := eventOf(run.Namespace, item); ok {
				events = append(events, event)
			}
		}
	}
	return events, nil
}

// eventOf names a settled call after the call, so that one which a restore recovers keeps its event's ID.
func eventOf(in contracts.Namespace, item feed.Item) (_ contracts.Event, ok bool) {
	event := contracts.Event{Namespace: in, Call: item.Call, Usage: &item.Adds, UsedAt: item.BelongsAt}
	switch {
	case item.Published == "":
		return event, false
	case item.Call != nil:
		event.Kind, event.ID = contracts.CallSettled, in.Tenant+"/"+in.Scope+"/"+item.Call.ID
		event.UsedAt = cmp.Or(item.BelongsAt, item.Call.SettledAt)
	case !item.BelongsAt.IsZero():
		event.Kind, event.ID = contracts.UsageCorrected, item.Position
	default: // what usage could not add to a damaged total, and has scheduled again
		return event, false
	}
	event.ID = string(event.Kind) + "/" + event.ID
	return event, true
}
