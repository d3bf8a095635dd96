package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/storage"
)

// marks has, under an executor's public key, the last mark that was made for its
// journal. A mark is a time in milliseconds, so that no restore can make one recur.
const marks storage.Table[int64] = "executor_mark"

const pageTimeout = 10 * time.Second

// Ledger reports whether the database has the call that a ticket is for.
type Ledger func(ctx context.Context, ticket contracts.Ticket) (known bool, err error)

// Watch has the probes compare each journal with the database, and halt on a call that this lacks. It comes before Run.
func (f *Fleet) Watch(ledger Ledger) { f.ledger = ledger }

// Journal is an executor's, as far as the database may lack it.
type Journal struct {
	contracts.Executor
	Client executor.Executor
	// stored is the database's mark, and mark the journal's.
	stored, mark int64
	// markDamaged leaves stored at 0, until the next acknowledgement replaces it.
	markDamaged bool
}

// Journal reaches the journal of an executor in service.
func (f *Fleet) Journal(ctx context.Context, name string) (Journal, error) {
	row, errRow := f.find(ctx, name)
	client, errReach := f.Reach(ctx, name)
	if err := cmp.Or(errRow, errReach); err != nil {
		return Journal{}, err
	}
	info, err := identify(ctx, client, row.Value.PublicKey)
	if err != nil {
		return Journal{}, err
	}
	return f.journal(ctx, row.Value.Executor, client, info)
}

// journal reads the database after the executor, so that an acknowledgement in between is no sign of a restore.
func (f *Fleet) journal(
	ctx context.Context, record contracts.Executor, client executor.Executor, info executor.Info,
) (Journal, error) {
	stored, err := marks.SalvageOne(ctx, f.store, everywhere, record.PublicKey)
	return Journal{
		Executor:    record,
		Client:      client,
		stored:      stored.Value,
		mark:        info.Mark,
		markDamaged: stored.Damage != nil,
	}, err
}

// Ahead reports whether it has had acknowledgements that the database has lost.
func (j Journal) Ahead() bool { return !j.markDamaged && j.mark > j.stored }

// Collected is when the database last acknowledged one of its entries, or zero.
func (j Journal) Collected() time.Time { return timeOf(j.stored) }

func timeOf(mark int64) time.Time {
	if mark == 0 {
		return time.Time{}
	}
	return time.UnixMilli(mark).UTC()
}

// Walk visits the entries that this database has not acknowledged. If the journal has pruned
// some of those, it also returns the time before which they were settled.
func (j Journal) Walk(ctx context.Context, visit func(executor.Entry) error) (prunedBefore time.Time, err error) {
	for after := (executor.Position{Mark: j.stored + 1}); ; {
		limited, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := j.Client.Recall(limited, after)
		cancel()
		if page.Pruned > j.stored {
			prunedBefore = timeOf(page.Pruned)
		}
		if err != nil || len(page.Entries) == 0 {
			return prunedBefore, err
		}
		for _, entry := range page.Entries {
			if err := visit(entry); err != nil {
				return prunedBefore, err
			}
			after = entry.Position()
		}
	}
}

// Survey halts if an executor's journal has a call that the database lacks.
func (f *Fleet) Survey(ctx context.Context, name string) error {
	return f.compare(ctx, true, func() (Journal, error) { return f.Journal(ctx, name) })
}

var errLacking = errors.New("the database lacks a call")

// compare halts if a journal's mark is ahead of the database's. With a survey, it also looks up each entry that has no mark yet.
func (f *Fleet) compare(ctx context.Context, survey bool, reach func() (Journal, error)) error {
	before, err := f.readRestore(ctx)
	if err == nil && before.Value.Pending() && !f.latestRestore().Pending() {
		_, err = f.list(ctx)
	}
	if err != nil || before.Value.Pending() {
		return err
	}
	journal, err := reach()
	switch {
	case err != nil:
	case journal.Ahead():
		err = errLacking
	case survey:
		if journal.markDamaged { // a restore would have lost the calls that were acknowledged last
			journal.stored = journal.mark - 1
		}
		_, err = journal.Walk(ctx, func(entry executor.Entry) error {
			if known, err := f.ledger(ctx, entry.Evidence.Ticket); err != nil || known {
				return err
			}
			return errLacking
		})
	}
	if errors.Is(err, errLacking) {
		return f.halt(
			ctx, before, fmt.Sprintf("the journal of executor %s has calls that the database lacks", journal.Name),
			false,
		)
	}
	return err
}

// Acknowledge tells an executor that the database has its last word on some operations.
func (f *Fleet) Acknowledge(ctx context.Context, name string, operations []string) error {
	if err := f.checkWritable(name); err != nil {
		return err
	}
	journal, err := f.Journal(ctx, name)
	if err != nil {
		return err
	}
	var mark int64
	err = storage.Transact(ctx, f.store, func(tx *storage.Tx) error {
		row, err := marks.SalvageOne(ctx, f.store, everywhere, journal.PublicKey)
		if row.Damage != nil {
			row.Value = journal.mark
		}
		if err == nil && row.Value < journal.mark {
			return errRestorePending // a new mark would cover what was lost
		}
		mark = max(row.Value+1, tx.Now.UnixMilli())
		row.Value = mark
		row.Put(tx)
		return err
	})
	if err != nil {
		return err
	}
	return journal.Client.Acknowledge(ctx, executor.Acknowledgement{Operations: operations, Mark: mark})
}

// lastCollected is when the database last acknowledged a call, or zero.
func (f *Fleet) lastCollected(ctx context.Context) (last time.Time, err error) {
	rows, err := marks.Salvage(ctx, f.store, storage.Query{Limit: math.MaxInt32})
	for _, row := range rows {
		if at := timeOf(row.Value); at.After(last) {
			last = at
		}
	}
	return last, err
}
