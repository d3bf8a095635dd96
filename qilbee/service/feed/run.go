package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// cursors has each consumer's position in a scope, under its name. One is due while there may be more to read.
	cursors storage.Table[string] = "feed_cursor"

	batch    = 200
	interval = time.Second
	// commitTime lets most commits land before the watermark passes them, which saves copying their entries.
	commitTime = 100 * time.Millisecond
)

// Consumer stages what follows from some items of a scope. That commits with its
// cursor, so each item counts once. It starts where the feed is when it is first given.
type Consumer func(ctx context.Context, tx *storage.Tx, in contracts.Namespace, items []Item) error

// ErrUnfinished from a Consumer is no failure: what it staged commits, and it is called again even with no items.
var ErrUnfinished = errors.New("the consumer has more to do")

// Feed publishes entries, and hands them to its consumers. A reader that keeps its own pace calls Read instead.
type Feed struct {
	Store storage.Store
	// Consumers are by name, which their cursors are stored under.
	Consumers map[string]Consumer
	Log       *slog.Logger
}

// Run works until ctx ends. Any number may run at once, since the watermark's and the cursors' versions fence them.
func (f Feed) Run(ctx context.Context) {
	for ctx.Err() == nil {
		more := false
		for _, step := range []func(context.Context, *storage.Tx) (bool, error){f.publish, f.consume} {
			full := false
			err := storage.Transact(ctx, f.Store, func(tx *storage.Tx) (err error) {
				full, err = step(ctx, tx)
				return err
			})
			if err != nil && ctx.Err() == nil {
				f.Log.WarnContext(ctx, "work through the settled calls", "error", err)
			}
			more = more || (full && err == nil)
		}
		if !more {
			wait.Sleep(ctx, interval)
		}
	}
}

// publish stages a batch of entries, and reports whether there may be more.
func (f Feed) publish(ctx context.Context, tx *storage.Tx) (more bool, err error) {
	watermark, err := watermarks.SalvageOne(ctx, f.Store, everywhere, "")
	if err != nil {
		return false, err
	}
	due, err := Entries.Due(ctx, f.Store, tx.Now.Add(-commitTime), batch)
	if err != nil || (len(due) == 0 && watermark.Value != "") {
		return false, err
	}
	if watermark.Value == "" { // the first, or damaged: no cursor is past the present
		watermark.Value = storage.Rank(tx.Now)
	}
	before, scopes := watermark.Value, map[contracts.Namespace]bool{}
	for i, row := range due {
		in, position := contracts.Namespace{Tenant: row.Key.Tenant, Scope: row.Key.Scope}, path.Base(row.Key.ID)
		row.Value.Published, row.Due = inPlace, time.Time{}
		if position <= before {
			copied := row.Value
			copied.CopyOf = position
			// This sorts after the watermark, and before any later time.
			stem, _, _ := strings.Cut(before, "+")
			position = fmt.Sprintf("%s+%012d.%03d", stem, watermark.Version, i)
			lateEntries.New(in, position, copied).Put(tx)
			row.Value.Published = late
		}
		row.Put(tx)
		watermark.Value, scopes[in] = max(watermark.Value, position), true
	}
	watermark.Put(tx)
	for in := range scopes {
		if err := f.wakeConsumers(ctx, tx, in, before); err != nil {
			return false, err
		}
	}
	return len(due) == batch, nil
}

// wakeConsumers makes a scope's cursors due. A new or damaged one starts at a position.
func (f Feed) wakeConsumers(ctx context.Context, tx *storage.Tx, in contracts.Namespace, start string) error {
	for name := range f.Consumers {
		cursor, err := cursors.SalvageOne(ctx, f.Store, in, name)
		if err != nil {
			return err
		}
		if cursor.Damage != nil {
			f.Log.WarnContext(
				ctx, "a damaged cursor starts again at the present, and skips the calls that it had not read",
				"consumer", name, "tenant", in.Tenant, "scope", in.Scope, "error", cursor.Damage,
			)
		}
		cursor.Value, cursor.Due = cmp.Or(cursor.Value, start), cmp.Or(cursor.Due, tx.Now)
		cursor.Put(tx)
	}
	return nil
}

// Wake has a consumer called for a scope, even if that has no new entry.
func Wake(ctx context.Context, store storage.Store, in contracts.Namespace, consumer string) error {
	return storage.Transact(ctx, store, func(tx *storage.Tx) error {
		cursor, err := cursors.SalvageOne(ctx, store, in, consumer)
		if err != nil || (cursor.Damage == nil && !cursor.Due.IsZero()) {
			return err
		}
		if cursor.Value == "" {
			cursor.Value, err = Watermark(ctx, store)
		}
		cursor.Due = tx.Now
		cursor.Put(tx)
		return err
	})
}

// consume advances a batch of the cursors that are due, and reports whether any has more to read.
func (f Feed) consume(ctx context.Context, tx *storage.Tx) (more bool, err error) {
	// Enough to gain on publish. What is read past the watermark must be read again.
	const limit = batch + batch/8
	due, err := cursors.Due(ctx, f.Store, tx.Now.AddDate(1, 0, 0), batch) // any that is due, by whichever clock
	if err != nil {
		return false, err
	}
	for _, cursor := range due {
		in := contracts.Namespace{Tenant: cursor.Key.Tenant, Scope: cursor.Key.Scope}
		consumer, known := f.Consumers[cursor.Key.ID]
		if !known { // a later version's
			continue
		}
		items, err := Read(ctx, f.Store, in, cursor.Value, limit)
		if err != nil {
			return false, err
		}
		err = consumer(ctx, tx, in, items)
		if err != nil && !errors.Is(err, ErrUnfinished) {
			return false, err
		}
		again := err != nil || len(items) == limit
		if len(items) > 0 {
			cursor.Value = items[len(items)-1].Position
		}
		cursor.Due = time.Time{}
		if again {
			cursor.Due = tx.Now
		}
		more = more || again || len(due) == batch
		cursor.Put(tx)
	}
	return more, nil
}
