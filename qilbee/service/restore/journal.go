package restore

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/storage"
)

// marks has, under an executor's public key, the last mark that was made for its
// journal. A mark is a time in milliseconds, so that no restore can make one recur.
const marks storage.Table[int64] = "executor_mark"

const pageTimeout = 10 * time.Second

// Journal is an executor's, as far as the database may lack it.
type Journal struct {
	contracts.Executor
	Client executor.Executor
	Info   executor.Info

	store storage.Store
	// stored is the database's mark, and Info has the journal's.
	stored int64
	// markDamaged leaves stored at 0, until the next acknowledgement replaces it.
	markDamaged bool
}

// OpenJournal reads the database after the executor gave its info, so that
// an acknowledgement in between is no sign of a restore.
func OpenJournal(
	ctx context.Context, store storage.Store, record contracts.Executor, client executor.Executor, info executor.Info,
) (Journal, error) {
	stored, err := marks.SalvageOne(ctx, store, everywhere, record.PublicKey)
	return Journal{record, client, info, store, stored.Value, stored.Damage != nil}, err
}

// ahead reports whether it has had acknowledgements that the database has lost.
func (j Journal) ahead() bool { return !j.markDamaged && j.Info.Mark > j.stored }

// collected is when the database last acknowledged one of its entries, or zero.
func (j Journal) collected() time.Time { return timeOf(j.stored) }

func timeOf(mark int64) time.Time {
	if mark == 0 {
		return time.Time{}
	}
	return time.UnixMilli(mark).UTC()
}

// walk visits the entries that this database has not acknowledged. If the journal has pruned
// some of those, it also returns the time before which they were settled.
func (j Journal) walk(ctx context.Context, visit func(executor.Entry) error) (prunedBefore time.Time, err error) {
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

// ErrCallsLost means that a journal has calls which the database lacks.
var ErrCallsLost = errors.New("the database lacks a call")

// CompareMarks returns ErrCallsLost if the journal has had acknowledgements that the database has lost.
func (j Journal) CompareMarks() error {
	if j.ahead() {
		return ErrCallsLost
	}
	return nil
}

// CompareEntries is CompareMarks, and also looks up each entry that has no mark yet.
func (j Journal) CompareEntries(ctx context.Context) error {
	if err := j.CompareMarks(); err != nil {
		return err
	}
	if j.markDamaged { // a restore would have lost the calls that were acknowledged last
		j.stored = j.Info.Mark - 1
	}
	return j.lookUp(ctx, ErrCallsLost)
}

// ReadOpenCalls reads the call of each entry that has no mark yet, so that a storage.Monitor meets any damage there.
func (j Journal) ReadOpenCalls(ctx context.Context) error {
	j.stored = j.Info.Mark
	return j.lookUp(ctx, nil)
}

func (j Journal) lookUp(ctx context.Context, ifMissing error) error {
	_, err := j.walk(ctx, func(entry executor.Entry) error {
		switch call, err := (callstore.Calls{Store: j.store}).Locate(ctx, entry.Evidence.Ticket); {
		case errors.Is(err, storage.ErrCorrupt) || errors.Is(err, contracts.InvalidRequest):
			return nil // a damaged call is still there, and its ID cannot run again; nor can one that names no call
		case err != nil || call.Value.Knows(entry.Evidence.Ticket):
			return err
		}
		return ifMissing
	})
	return err
}

// Acknowledge tells the executor that the database has its final reports on some operations. It stores their mark first.
func (j Journal) Acknowledge(ctx context.Context, operations []string) error {
	var mark int64
	err := storage.Transact(ctx, j.store, func(tx *storage.Tx) error {
		row, err := marks.SalvageOne(ctx, j.store, everywhere, j.PublicKey)
		switch {
		case err != nil:
			return err
		case row.Damage != nil:
			row.Value = j.Info.Mark
		case row.Value < j.Info.Mark:
			return ErrPending // a new mark would cover what was lost
		}
		mark = max(row.Value+1, tx.Now.UnixMilli())
		row.Value = mark
		row.Put(tx)
		return nil
	})
	if err != nil {
		return err
	}
	return j.Client.Acknowledge(ctx, executor.Acknowledgement{Operations: operations, Mark: mark})
}

// lastCollected is when the database last acknowledged a call, or zero.
func lastCollected(ctx context.Context, store storage.Store) (last time.Time, err error) {
	rows, err := marks.Salvage(ctx, store, storage.Query{Limit: math.MaxInt32})
	for _, row := range rows {
		if at := timeOf(row.Value); at.After(last) {
			last = at
		}
	}
	return last, err
}
