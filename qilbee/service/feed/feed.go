// Package feed is the durable feed of settled calls. Each consumer reads a scope's part of it with its own cursor.
//
// The commit that settles a call writes one entry, whose position is the time at which
// that commit began. Calls share no counter, so an entry can land after later ones.
// A background job therefore publishes the entries: it raises a watermark, past which
// nobody reads, and copies an entry that landed below it to a new position above it.
// So a cursor skips no entry, and meets none twice.
package feed

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// watermarks has one row, with the last position that is published.
	watermarks storage.Table[string] = "feed_watermark"
	// lateEntries are the copies, by their positions.
	lateEntries storage.Table[Entry] = "feed_late_entry"
)

var everywhere contracts.Namespace

// Item is a position in the feed. Its Entry is zero if that is damaged, or has a later position.
type Item struct {
	Entry
	// Position starts with a time, as storage.Rank does, which is no earlier than the call settled.
	Position string
	Damage   error
}

// Read returns up to limit of a scope's items after a position, hidden ones too. Fewer
// means that no more are published. It is for a service that has authorised its caller.
func Read(ctx context.Context, store storage.Store, in contracts.Namespace, after string, limit int) ([]Item, error) {
	// First, so that every entry up to it has been published or copied.
	watermark, err := Watermark(ctx, store)
	if err != nil {
		return nil, err
	}
	var items []Item
	sources := map[string]storage.Table[Entry]{ListPrefix(false): Entries, ListPrefix(true): Entries, "": lateEntries}
	for prefix, table := range sources {
		query := storage.Query{Tenant: in.Tenant, Scope: in.Scope, Prefix: prefix, After: prefix + after, Limit: limit}
		rows, err := table.Salvage(ctx, store, query)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			item := Item{Position: path.Base(row.Key.ID), Damage: row.Damage}
			if row.Due.IsZero() && row.Value.Published != late {
				item.Entry = row.Value
			}
			if item.Position <= watermark {
				items = append(items, item)
			}
		}
	}
	slices.SortFunc(items, func(a, b Item) int { return strings.Compare(a.Position, b.Position) })
	return items[:min(len(items), limit)], nil
}

// Watermark is the last position that is published, if any. An entry that lands at or below it gets a copy above it.
func Watermark(ctx context.Context, store storage.Store) (string, error) {
	row, err := watermarks.SalvageOne(ctx, store, everywhere, "")
	return row.Value, err
}

// CaughtUp reports whether every call that has settled by a time is published.
func CaughtUp(ctx context.Context, store storage.Store, by time.Time) (bool, error) {
	watermark, err := Watermark(ctx, store)
	if err != nil || watermark == "" {
		return false, err
	}
	pending, err := Entries.Due(ctx, store, by, 1)
	return len(pending) == 0, err
}
