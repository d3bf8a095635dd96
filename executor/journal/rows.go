package journal

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/journal/rules"
	"github.com/qilbee-tools/platform/internal/transfer"
)

const (
	// entryColumns are the fields of a rules.Entry, named for sqlx.
	entryColumns = `ended IS TRUE AS ended, acknowledged_ms IS NOT NULL AS acknowledged, mark,
		dispatch_by_ms AS dispatchbyms, coalesce(acknowledged_ms, 0) AS acknowledgedms`

	selectEntry = `SELECT ` + entryColumns + ` FROM operations WHERE operation = ?`
	selectRow   = `SELECT horizon.dispatch_by_ms, EXISTS (SELECT 1 FROM epochs WHERE id = ?2 AND sealed),
		operation IS NOT NULL, ended IS TRUE, acknowledged_ms IS NOT NULL,
		evidence, iif(length(result) <= ?3, result, NULL), coalesce(length(result), 0), coalesce(result_file, '')
		FROM horizon LEFT JOIN operations ON operation = ?1`
	upsertRow = `INSERT INTO operations (operation, dispatch_by_ms, ended, mark, memo, evidence, result, result_file)
		VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, ''))
		ON CONFLICT DO UPDATE SET ended = excluded.ended, evidence = excluded.evidence,
			result = excluded.result, result_file = excluded.result_file, requests = NULL`
	dropResult = `UPDATE operations SET mark = ?, acknowledged_ms = ?, result = NULL, result_file = NULL
		WHERE operation = ?`
)

// storedResult is an encoded result, or else the name of the file that has it.
type storedResult struct {
	result []byte
	file   string
}

// row is what one query finds for a ticket. It lacks a result that is large.
type row struct {
	rules.Facts
	storedResult
	evidence    []byte
	resultBytes int
}

func (j *Journal) readRow(ctx context.Context, tx *sqlx.Tx, ticket contracts.Ticket) (row, error) {
	r := row{Facts: rules.Facts{Ticket: ticket, CurrentEpoch: j.epoch}}
	query := tx.StmtxContext(ctx, j.prepared[selectRow])
	found := query.QueryRowContext(ctx, ticket.Operation, ticket.Epoch, transfer.Small)
	err := found.Scan(&r.Horizon.DispatchByMS, &r.Sealed, &r.Recorded, &r.Entry.Ended, &r.Entry.Acknowledged,
		&r.evidence, &r.result, &r.resultBytes, &r.file)
	return r, err
}

// readEntry gives the zero entry for an operation that has none.
func (j *Journal) readEntry(ctx context.Context, tx *sqlx.Tx, operation string) (entry rules.Entry, err error) {
	query := tx.StmtxContext(ctx, j.prepared[selectEntry]) //nolint:sqlclosecheck // the transaction closes it
	err = query.GetContext(ctx, &entry, operation)
	if errors.Is(err, sql.ErrNoRows) {
		return entry, nil
	}
	return entry, err
}

// storedReport answers "forgotten" for an entry that is damaged, which still keeps its operation from being admitted.
func (j *Journal) storedReport(ctx context.Context, r row) (report contracts.Report, err error) {
	if r.file != "" || r.resultBytes > transfer.Small {
		if err := j.readLargeResult(ctx, &r); err != nil {
			return report, err
		}
	}
	evidence, intact := j.decodeEvidence(r.Ticket.Operation, r.evidence)
	report.Evidence = evidence
	if intact && !r.Entry.Acknowledged {
		err := strictjson.UnmarshalInPlace(r.result, &report.Result)
		intact = err == nil && report.Verify(contracts.PublicKey(j.key), evidence.Ticket) == nil
	}
	if !intact {
		j.damaged.LoadOrStore(r.Ticket.Operation, false)
		report, err = j.sign(r.Ticket, Ending{Outcome: contracts.OutcomeForgotten})
	}
	return report, err
}

// MakeRoom grows the context's claim, if it has one, for a report with a result of some size.
func MakeRoom(ctx context.Context, resultBytes int) error {
	const (
		roomWait      = 2 * time.Second // less than a platform waits for a report
		evidenceBytes = 32 << 10
	)
	if resultBytes <= transfer.Small {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, roomWait)
	defer cancel()
	return transfer.Resize(ctx, resultBytes+evidenceBytes)
}

// readLargeResult may wait for room, so it runs outside any transaction. The entry may be acknowledged meanwhile.
func (j *Journal) readLargeResult(ctx context.Context, r *row) error {
	if r.file != "" {
		if err := j.readResultFile(ctx, r); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		const query = `SELECT acknowledged_ms IS NOT NULL FROM operations WHERE operation = ?`
		return j.db.GetContext(ctx, &r.Entry.Acknowledged, query, r.Ticket.Operation)
	}
	// Format 1 kept every result in its row.
	if err := MakeRoom(ctx, r.resultBytes); err != nil {
		return err
	}
	const query = `SELECT result, acknowledged_ms IS NOT NULL FROM operations WHERE operation = ?`
	return j.db.QueryRowContext(ctx, query, r.Ticket.Operation).Scan(&r.result, &r.Entry.Acknowledged)
}

func (j *Journal) readResultFile(ctx context.Context, r *row) error {
	path := j.files.path(r.file)
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if err := MakeRoom(ctx, int(info.Size())); err != nil {
		return err
	}
	r.result, err = os.ReadFile(path)
	return err
}

func (j *Journal) sign(ticket contracts.Ticket, e Ending) (contracts.Report, error) {
	report, err := contracts.Attest(j.key, ticket, e.Outcome, e.Usage, e.Result)
	if err == nil && len(e.Family.Children)+len(e.Family.Refusals) > 0 {
		return report.WithFamily(j.key, e.Family, nil)
	}
	return report, err
}

// write makes an operation's entry, or replaces the report in it. The evidence is signed already: were
// it signed when read, an operation whose result has been dropped would come back as one with no output.
func (j *Journal) write(
	ctx context.Context,
	tx *sqlx.Tx,
	e contracts.SignedEvidence,
	r storedResult,
	memo string,
) error {
	evidence, err := strictjson.Marshal(e)
	if err != nil {
		return err
	}
	j.written.Store(e.Operation, sha256.Sum256(evidence))
	ended := e.Outcome != contracts.OutcomeRunning
	_, err = tx.StmtxContext(ctx, j.prepared[upsertRow]).ExecContext(ctx,
		e.Operation, e.DispatchByMS, ended, int64(executor.Unmarked), memo, evidence, r.result, r.file)
	return err
}
