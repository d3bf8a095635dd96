package journal

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/journal/rules"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// Acknowledge drops the results of ended operations, and overwrites them on disk. Their evidence stays until pruned.
func (j *Journal) Acknowledge(ctx context.Context, a executor.Acknowledgement, now time.Time) error {
	if a.Mark < 0 || a.Mark >= executor.Unmarked {
		return contracts.InvalidRequest.Errorf("a mark is from 0 to %d", int64(executor.Unmarked-1))
	}
	err := j.commits.transact(func(ctx context.Context, tx *sqlx.Tx) error {
		update := tx.StmtxContext(ctx, j.prepared[dropResult])
		for _, operation := range a.Operations {
			entry, err := j.readEntry(ctx, tx, operation)
			if err != nil {
				return err
			}
			next, drop := rules.Acknowledge(entry, a.Mark, now.UnixMilli())
			if !drop {
				continue
			}
			if _, err := update.ExecContext(ctx, next.Mark, next.AcknowledgedMS, operation); err != nil {
				return err
			}
			j.written.Delete(operation)
		}
		return j.readMark(ctx, tx)
	})
	if err != nil {
		return err
	}
	return j.scrub(ctx)
}

// Acknowledged reports whether an operation's result has been dropped.
func (j *Journal) Acknowledged(ctx context.Context, operation string) (acknowledged bool, err error) {
	const query = `SELECT EXISTS (SELECT 1 FROM operations WHERE operation = ? AND acknowledged_ms IS NOT NULL)`
	err = j.db.GetContext(ctx, &acknowledged, query, operation)
	return acknowledged, err
}

// scrub overwrites what is left on disk of the results that have been dropped.
func (j *Journal) scrub(ctx context.Context) error {
	return errors.Join(j.sweepFiles(ctx), sqlite.Scrub(ctx, j.db))
}

func (j *Journal) sweepFiles(ctx context.Context) error {
	return j.files.sweep(func() (names []string, err error) {
		const query = `SELECT result_file FROM operations WHERE mark = ? AND result_file IS NOT NULL`
		err = j.db.SelectContext(ctx, &names, query, int64(executor.Unmarked))
		return names, err
	})
}

// Mark is the highest that an acknowledgement has given to an entry.
func (j *Journal) Mark() int64 { return j.mark.Load() }

func (j *Journal) readMark(ctx context.Context, tx *sqlx.Tx) error {
	const query = `SELECT max(mark, coalesce((SELECT max(mark) FROM operations WHERE mark < ?), 0)) FROM horizon`
	var mark int64
	err := tx.GetContext(ctx, &mark, query, int64(executor.Unmarked))
	if err == nil {
		j.mark.Store(mark)
	}
	return err
}

// Prune forgets the operations that were both due and acknowledged before a time.
func (j *Journal) Prune(ctx context.Context, before time.Time) error {
	err := j.commits.transact(func(ctx context.Context, tx *sqlx.Tx) error {
		rowIDs, horizon, err := planPrune(ctx, tx, before.UnixMilli())
		if err != nil || len(rowIDs) == 0 {
			return err
		}
		const raise = `UPDATE horizon SET dispatch_by_ms = ?, mark = ?`
		if _, err := tx.ExecContext(ctx, raise, horizon.DispatchByMS, horizon.Mark); err != nil {
			return err
		}
		const remove = `DELETE FROM operations WHERE rowid IN (SELECT value FROM json_each(?))`
		list, _ := json.Marshal(rowIDs) // numbers always encode
		_, err = tx.ExecContext(ctx, remove, string(list))
		return err
	})
	// A crash may have come between an acknowledgement and its scrub, so the scrub is due even if the prune failed.
	errScrub := j.scrub(ctx)
	if err != nil {
		return err
	}
	return errScrub
}

// planPrune returns the rows that a prune removes, and the horizon after it.
func planPrune(ctx context.Context, tx *sqlx.Tx, beforeMS int64) (rowIDs []int64, h rules.Horizon, err error) {
	if err := tx.GetContext(ctx, &h, `SELECT dispatch_by_ms AS dispatchbyms, mark FROM horizon`); err != nil {
		return nil, h, err
	}
	rows, err := tx.QueryxContext(ctx, `SELECT rowid, `+entryColumns+` FROM operations WHERE `+prunable, beforeMS)
	if err != nil {
		return nil, h, err
	}
	defer rows.Close()
	for rows.Next() {
		var found struct {
			RowID int64
			rules.Entry
		}
		if err := rows.StructScan(&found); err != nil {
			return nil, h, err
		}
		if next, remove := rules.Prune(h, found.Entry, beforeMS); remove {
			rowIDs, h = append(rowIDs, found.RowID), next
		}
	}
	return rowIDs, h, rows.Err()
}
