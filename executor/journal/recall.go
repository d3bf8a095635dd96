package journal

import (
	"context"

	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/executor"
)

// Mark is the highest that an acknowledgement has given to an entry.
func (j *Journal) Mark() int64 { return j.mark.Load() }

func (j *Journal) readMark(ctx context.Context, tx *sqlx.Tx) error {
	var mark int64
	err := tx.GetContext(
		ctx,
		&mark,
		`SELECT max(mark, coalesce((SELECT max(mark) FROM operations WHERE mark < ?), 0)) FROM horizon`,
		int64(executor.Unmarked),
	)
	if err == nil {
		j.mark.Store(mark)
	}
	return err
}

// Recall is as in executor.Executor.
func (j *Journal) Recall(ctx context.Context, after executor.Position) (page executor.Recollection, err error) {
	page.Entries, err = j.entries(
		ctx,
		j.db,
		`WHERE (mark, operation) > (?, ?) ORDER BY mark, operation`,
		after.Mark,
		after.Operation,
	)
	if err != nil {
		return page, err
	}
	err = j.db.GetContext(ctx, &page.Pruned, `SELECT mark FROM horizon`)
	return page, err
}
