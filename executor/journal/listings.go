package journal

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
)

// pageLength is the most entries that a listing has.
const pageLength = 500

// Recall is as in executor.Executor.
func (j *Journal) Recall(ctx context.Context, after executor.Position) (page executor.Recollection, err error) {
	const next = `(mark, operation) > (?, ?) ORDER BY mark, operation`
	page.Entries, err = j.entries(ctx, j.db, next, after.Mark, after.Operation)
	if err != nil {
		return page, err
	}
	err = j.db.GetContext(ctx, &page.Pruned, `SELECT mark FROM horizon`)
	return page, err
}

// Unacknowledged lists a page of the ended operations whose results are still kept, by name, after the given one.
func (j *Journal) Unacknowledged(ctx context.Context, after string) ([]contracts.Ticket, error) {
	const next = unacknowledged + ` AND operation > ? ORDER BY operation`
	entries, err := j.entries(ctx, j.db, next, int64(executor.Unmarked), after)
	tickets := make([]contracts.Ticket, len(entries))
	for i, entry := range entries {
		tickets[i] = entry.Evidence.Ticket
	}
	return tickets, err
}

// NewlyDamaged names the damaged entries that have been found since it was last called.
func (j *Journal) NewlyDamaged() (operations []string) {
	for operation := range j.damaged.Range {
		isNew := j.damaged.CompareAndSwap(operation, false, true)
		if isNew {
			operations = append(operations, fmt.Sprint(operation))
		}
	}
	return operations
}

// entries returns a page of the entries that meet a condition, passing over those that are damaged.
func (j *Journal) entries(ctx context.Context, db sqlx.ExtContext, cond string, args ...any) ([]executor.Entry, error) {
	rows, err := db.QueryContext(ctx, `SELECT operation, evidence, memo, mark FROM operations WHERE `+cond, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	page, damaged := []executor.Entry{}, []string{}
	for len(page) < pageLength && rows.Next() {
		var operation, memo string
		var stored []byte
		var mark int64
		if err := rows.Scan(&operation, &stored, &memo, &mark); err != nil {
			return nil, err
		}
		if !utf8.ValidString(memo) {
			memo = "" // the call itself is whole, so it is still listed
		}
		if evidence, intact := j.decodeEvidence(operation, stored); intact {
			page = append(page, executor.Entry{Evidence: evidence, Memo: memo, Mark: mark})
		} else {
			damaged = append(damaged, operation)
		}
	}
	if err := errors.Join(rows.Err(), rows.Close()); err != nil {
		return nil, err
	}
	// No platform can collect a result that has lost its evidence, or have it erased, so the journal erases it.
	for _, operation := range damaged {
		j.damaged.LoadOrStore(operation, false)
		const erase = `UPDATE operations SET result = NULL, result_file = NULL
			WHERE operation = ? AND (result IS NOT NULL OR result_file IS NOT NULL)`
		if _, err := db.ExecContext(ctx, erase, operation); err != nil {
			return page, err
		}
	}
	return page, nil
}

// decodeEvidence checks the signature too: a platform takes a ticket that it never made as a sign of a restore.
func (j *Journal) decodeEvidence(operation string, stored []byte) (e contracts.SignedEvidence, intact bool) {
	if strictjson.Unmarshal(stored, &e) != nil || e.Operation != operation {
		return e, false
	}
	written, _ := j.written.Load(operation)
	return e, written == sha256.Sum256(stored) || e.CheckSignature(contracts.PublicKey(j.key)) == nil
}
