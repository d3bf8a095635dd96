package journal

import (
	"context"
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

// NewlyDamaged names the damaged entries that have been found since it was last called.
func (j *Journal) NewlyDamaged() (operations []string) {
	for operation := range j.damaged.Range {
		if j.damaged.CompareAndSwap(operation, false, true) {
			operations = append(operations, fmt.Sprint(operation))
		}
	}
	return operations
}

// decode checks the signature too: a platform takes a ticket that it never made for a sign that it was restored.
func (j *Journal) decode(operation string, stored []byte) (evidence contracts.SignedEvidence, intact bool) {
	intact = strictjson.Unmarshal(stored, &evidence) == nil && evidence.Operation == operation &&
		evidence.CheckSignature(contracts.PublicKey(j.key)) == nil
	return evidence, intact
}

// entries returns a page of the entries that a query's clauses select, passing over those that are damaged.
func (j *Journal) entries(
	ctx context.Context,
	db sqlx.ExtContext,
	clauses string,
	args ...any,
) ([]executor.Entry, error) {
	rows, err := db.QueryContext(ctx, `SELECT operation, evidence, memo, mark FROM operations `+clauses, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	page, damaged := []executor.Entry{}, []string{}
	for len(page) < pageLength && rows.Next() {
		var entry executor.Entry
		var operation string
		var evidence []byte
		if err := rows.Scan(&operation, &evidence, &entry.Memo, &entry.Mark); err != nil {
			return nil, err
		}
		var intact bool
		if entry.Evidence, intact = j.decode(operation, evidence); !intact {
			damaged = append(damaged, operation)
			continue
		}
		// The call itself is whole, so it is still listed.
		if !utf8.ValidString(entry.Memo) {
			entry.Memo = ""
		}
		page = append(page, entry)
	}
	if err := errors.Join(rows.Err(), rows.Close()); err != nil {
		return nil, err
	}
	return page, j.dropResults(ctx, db, damaged)
}

// dropResults erases results that have lost their evidence. No platform can collect them, or have them erased.
func (j *Journal) dropResults(ctx context.Context, db sqlx.ExecerContext, operations []string) error {
	for _, operation := range operations {
		j.damaged.LoadOrStore(operation, false)
		_, err := db.ExecContext(
			ctx,
			`UPDATE operations SET result = NULL WHERE operation = ? AND result IS NOT NULL`,
			operation,
		)
		if err != nil {
			return err
		}
	}
	return nil
}
