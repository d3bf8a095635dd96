package meter

import (
	"cmp"
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/qilbee/service/filequota"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// A step reads about this much at most, since the feed's other consumers wait for it.
	recordsPerStep = 256
	bytesPerStep   = 32 << 20
)

// Count is the feed.Consumer that keeps the totals. It reads the feed from a position of its own and not from
// the items, and so also reaches the calls that were stored before there was a meter.
func (s Service) Count(ctx context.Context, tx *storage.Tx, in contracts.Namespace, _ []feed.Item) error {
	row, err := s.openAccount(ctx, tx.Now, in)
	if err != nil {
		return err
	}
	st := &step{
		store: s.Gate.Store, tx: tx, in: in, account: &row.Value,
		sums: map[string]sum{}, measured: map[string]bool{},
	}
	month, since := closable(tx.Now)
	_, closed := row.Value.closingOf(month)
	published := false
	if !closed { // first, so that the step reads all that was published
		if published, err = feed.CaughtUp(ctx, st.store, since); err != nil {
			return err
		}
	}
	for _, part := range []func(context.Context) error{st.countNotes, st.countCalls, st.survey, st.stageTotals} {
		if err := part(ctx); err != nil {
			return err
		}
	}
	// A deletion notes nothing that it blanks, and its tenant's last calls may be counted after it.
	switch standing, err := s.Gate.Standing(ctx, in.Tenant); {
	case err != nil && !storage.IsDamage(err):
		return err
	case standing.Gone():
		row.Value.Stored = stored{}
	}
	if published && !st.unfinished {
		files, err := filequota.Stored(ctx, st.store, in.Tenant)
		if err != nil {
			return err
		}
		row.Value.Closings, closed = append(row.Value.Closings, closing{month, tx.Now, row.Value.Stored, files}), true
	}
	row.Due = since
	if closed {
		row.Due = since.AddDate(0, 1, 0)
		row.Value.Backfilling = row.Value.Backfilling && st.unfinished
	}
	row.Put(tx)
	if st.unfinished {
		return feed.ErrUnfinished
	}
	return nil
}

// openAccount reads a scope's account, or makes one. A new scope does not reopen the tenant's closed months.
func (s Service) openAccount(ctx context.Context, now time.Time, in contracts.Namespace) (storage.Row[account], error) {
	row, err := accounts.SalvageOne(ctx, s.Gate.Store, everywhere, accountID(in))
	if err != nil || (row.Exists() && row.Damage == nil) {
		return row.Row, err
	}
	start, err := starts.SalvageOne(ctx, s.Gate.Store, everywhere, "")
	row.Value = account{Since: now, Backfilling: !start.Exists()}
	if start.Exists() {
		month, _ := closable(now)
		row.Value.Closings = []closing{{Through: month}}
	}
	if err == nil && row.Damage != nil { // from the first entry, it would count calls twice
		row.Value.Damaged = now
		row.Value.Position, err = feed.Watermark(ctx, s.Gate.Store)
	}
	return row.Row, err
}

// step is one commit's worth of counting in a scope.
type step struct {
	store   storage.Store
	tx      *storage.Tx
	in      contracts.Namespace
	account *account
	// sums are what to add to the totals, by their IDs.
	sums map[string]sum
	// measured has the IDs of the measures that are staged.
	measured   map[string]bool
	bytesRead  int64
	unfinished bool
}

type sum struct {
	contracts.UsageAmounts
	hidden, revises bool
}

// full reports whether the step has read enough, and then leaves the rest to the next.
func (st *step) full() bool {
	full := st.bytesRead >= bytesPerStep
	st.unfinished = st.unfinished || full
	return full
}

// add counts usage under the day and the month of a time. Late usage revises any month that has ended,
// since a restore may have undone its closing.
func (st *step) add(at time.Time, hidden, late bool, more contracts.UsageAmounts) {
	month := monthOf(at)
	_, revises := st.account.closingOf(month)
	if last, _ := closable(st.tx.Now); late && month <= last {
		revises = true
	}
	id := totalID(month, hidden, st.in.Scope)
	st.sums[id] = sum{st.sums[id].Plus(more), hidden, revises || st.sums[id].revises}
	id = totalID(dayOf(at), hidden, st.in.Scope)
	st.sums[id] = sum{st.sums[id].Plus(more), hidden, false}
}

func (st *step) stageTotals(ctx context.Context) error {
	for id, sum := range st.sums {
		if sum.UsageAmounts == (contracts.UsageAmounts{}) {
			continue
		}
		row, err := totals.SalvageOne(ctx, st.store, contracts.Namespace{Tenant: st.in.Tenant}, id)
		if err != nil {
			return err
		}
		row.Value.UsageAmounts = row.Value.Plus(sum.UsageAmounts)
		row.Value.Damaged = row.Value.Damaged || row.Damage != nil
		if sum.revises {
			row.Value.revise(
				contracts.UsageRevision{At: st.tx.Now, Scope: st.in.Scope, Hidden: sum.hidden, Adds: sum.UsageAmounts},
			)
		}
		row.Put(st.tx)
	}
	return nil
}

func (st *step) countCalls(ctx context.Context) error {
	items, err := feed.Read(ctx, st.store, st.in, st.account.Position, recordsPerStep)
	if err != nil {
		return err
	}
	st.unfinished = st.unfinished || len(items) == recordsPerStep
	for _, item := range items {
		if st.full() {
			break
		}
		size, err := st.sizeOf(ctx, item.Entry)
		if err != nil {
			return err
		}
		st.account.Stored.add(item.Adds.Hidden, size)
		st.add(timeOf(item, st.tx.Now), item.Adds.Hidden, !item.BelongsAt.IsZero(), amountsOf(item))
		st.account.Position = item.Position
	}
	return nil
}

// sizeOf is the bytes that an entry adds. If they are erased by now, the note of that takes them off again.
func (st *step) sizeOf(ctx context.Context, e feed.Entry) (int64, error) {
	if e.Call == nil {
		return e.ResultBytes, nil
	}
	if e.InputBytes > 0 && e.ResultBytes > 0 && e.Call.OfRelease() {
		return e.InputBytes + e.ResultBytes, nil
	}
	wanted := parts{
		// An abandoned call's result comes with an entry of its own.
		result:     e.ResultBytes == 0 && e.Call.State != contracts.StateAbandoned,
		conditions: !e.Call.OfRelease(),
	}
	size, err := readPayload(ctx, st.store, st.in, e.Call.ID, wanted)
	st.bytesRead += size.Input + size.Result
	if err == nil && size.Input == 0 {
		var erasure storage.Salvaged[note]
		erasure, err = notes.SalvageOne(ctx, st.store, st.in, erasureID(e.Call.ID))
		if erasure.Exists() {
			size = erasure.Value.Freed
		}
	}
	if !wanted.result {
		size.Result = e.ResultBytes
	}
	return size.Input + size.Result, err
}

// timeOf is when an item's usage took place.
func timeOf(item feed.Item, now time.Time) time.Time {
	if item.Call != nil {
		return cmp.Or(item.BelongsAt, item.Call.SettledAt, now)
	}
	const layout = "20060102"
	position := cmp.Or(item.CopyOf, item.Position)
	day, _ := time.Parse(layout, position[:min(len(position), len(layout))])
	return cmp.Or(item.BelongsAt, day, now)
}

func amountsOf(item feed.Item) contracts.UsageAmounts {
	if item.Damage != nil {
		return contracts.UsageAmounts{UnmeasuredCalls: 1}
	}
	a := contracts.UsageAmounts{Calls: item.Adds.Calls, CPUMS: item.Adds.CPUMS, UnmeasuredCalls: item.Adds.Unmeasured}
	if item.Call == nil {
		return a
	}
	switch item.Call.State {
	case contracts.StateSucceeded:
		a.Succeeded = a.Calls
	case contracts.StateFailed:
		a.Failed = a.Calls
	case contracts.StateCancelled:
		a.Cancelled = a.Calls
	case contracts.StateNotStarted:
		a.NotStarted = a.Calls
	default:
		a.Abandoned = a.Calls
	}
	return a
}
