package journal

import (
	"cmp"
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// Unacknowledged lists some of the ended operations whose results are still
// kept, in order of their names, starting after the given one.
func (j *Journal) Unacknowledged(ctx context.Context, after string) ([]contracts.Ticket, error) {
	return j.tickets(ctx, j.db, `AND ended AND operation > ? ORDER BY operation`, after)
}

// Acknowledge drops the results of ended operations, and overwrites them on disk. Their evidence stays until it is pruned.
func (j *Journal) Acknowledge(ctx context.Context, a executor.Acknowledgement, now time.Time) error {
	if a.Mark < 0 || a.Mark >= executor.Unmarked {
		return contracts.InvalidRequest.Errorf("a mark is from 0 to %d", int64(executor.Unmarked-1))
	}
	err := j.transact(ctx, func(tx *sqlx.Tx) error {
		for _, operation := range a.Operations {
			_, err := tx.ExecContext(
				ctx,
				`UPDATE operations SET mark = ?, acknowledged_ms = ?, result = NULL WHERE operation = ? AND ended AND acknowledged_ms IS NULL`,
				a.Mark,
				now.UnixMilli(),
				operation,
			)
			if err != nil {
				return err
			}
		}
		return j.readMark(ctx, tx)
	})
	if err != nil {
		return err
	}
	return sqlite.Scrub(ctx, j.db)
}

// Prune forgets the operations that were both due and acknowledged before a
// time. The horizon rises only as far as their tickets, so a wrong clock on
// this machine cannot put it ahead of the platform's and shut out new calls.
func (j *Journal) Prune(ctx context.Context, before time.Time) error {
	const old = `FROM operations WHERE acknowledged_ms < ?1 AND dispatch_by_ms < ?1`
	err := j.transact(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.ExecContext(ctx,
			`UPDATE horizon SET dispatch_by_ms = max(dispatch_by_ms, gone.due), mark = max(mark, gone.marked)
			FROM (SELECT max(dispatch_by_ms) AS due, max(mark) AS marked `+old+`) AS gone WHERE gone.due IS NOT NULL`, before.UnixMilli())
		if err == nil {
			_, err = tx.ExecContext(ctx, `DELETE `+old, before.UnixMilli())
		}
		return err
	})
	// A crash may have come between an acknowledgement and its scrub.
	return cmp.Or(err, sqlite.Scrub(ctx, j.db))
}

// tickets lists a page of those that are not acknowledged.
func (j *Journal) tickets(
	ctx context.Context,
	db sqlx.ExtContext,
	clauses string,
	args ...any,
) ([]contracts.Ticket, error) {
	entries, err := j.entries(ctx, db, `WHERE mark = ? `+clauses, append([]any{int64(executor.Unmarked)}, args...)...)
	found := make([]contracts.Ticket, len(entries))
	for i, entry := range entries {
		found[i] = entry.Evidence.Ticket
	}
	return found, err
}
