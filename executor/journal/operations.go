package journal

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/transfer"
)

const (
	// roomWait is how long a report waits for room for its result, which is less than a platform waits for a report.
	roomWait = 2 * time.Second
	// evidenceBytes is room for the rest of a report.
	evidenceBytes = 32 << 10
)

// Ending is how an operation ended.
type Ending struct {
	Outcome contracts.Outcome
	Usage   contracts.Usage
	Result  contracts.Result
	Family  contracts.Family

	memo string
}

// Unstarted is the ending of an operation that never ran, and so is known to have used nothing.
func Unstarted(outcome contracts.Outcome, failure *contracts.Failure) Ending {
	var zero int64
	return Ending{
		Outcome: outcome,
		Usage:   contracts.Usage{WallMS: &zero, CPUMS: &zero, MaxRSSBytes: &zero},
		Result:  contracts.Result{Error: failure},
	}
}

// NotReceived is the fence for a dispatch that did not arrive in time.
func NotReceived() Ending {
	return Unstarted(contracts.OutcomeNotStarted, &contracts.Failure{
		Code:    contracts.FailNotReceived,
		Message: "the executor did not receive the call in time, and now never will run it",
	})
}

// Admit records a dispatch. The caller may run the operation if, and only if,
// admitted is true, which happens at most once for each operation.
func (j *Journal) Admit(ctx context.Context, ticket contracts.Ticket, memo string) (admitted bool, err error) {
	entry := Ending{Outcome: contracts.OutcomeRunning}
	if ticket.Epoch != j.epoch {
		entry = NotReceived()
	}
	entry.memo = memo
	_, written, err := j.lookup(ctx, ticket, &entry)
	return written && ticket.Epoch == j.epoch, err
}

// Report says what is known of an operation.
func (j *Journal) Report(ctx context.Context, ticket contracts.Ticket) (contracts.Report, error) {
	report, _, err := j.lookup(ctx, ticket, nil)
	return report, err
}

// Fence is Report, but first gives an operation that never arrived an ending,
// so that it can never be admitted (I5).
func (j *Journal) Fence(
	ctx context.Context,
	ticket contracts.Ticket,
	memo string,
	ending Ending,
) (contracts.Report, error) {
	ending.memo = memo
	report, _, err := j.lookup(ctx, ticket, &ending)
	return report, err
}

// End records how an admitted operation ended, and returns the report that it will give from now on.
func (j *Journal) End(ctx context.Context, ticket contracts.Ticket, ending Ending) (contracts.Report, error) {
	return j.write(ctx, j.db, ticket, ending)
}

// lookup reports on an operation. If it is certain that the operation never
// arrived, it first writes ifAbsent, where given.
func (j *Journal) lookup(
	ctx context.Context,
	ticket contracts.Ticket,
	ifAbsent *Ending,
) (report contracts.Report, written bool, err error) {
	var size int
	err = j.transact(ctx, func(tx *sqlx.Tx) error {
		err := tx.GetContext(
			ctx,
			&size,
			`SELECT coalesce(length(result), 0) FROM operations WHERE operation = ?`,
			ticket.Operation,
		)
		if !errors.Is(err, sql.ErrNoRows) {
			if err == nil && size <= transfer.Small {
				report, err = j.read(ctx, tx, ticket)
			}
			return err
		}
		var certain bool
		err = tx.GetContext(
			ctx,
			&certain,
			`SELECT ?1 > dispatch_by_ms AND EXISTS (SELECT 1 FROM epochs WHERE id = ?2 AND (sealed OR id = ?3)) FROM horizon`,
			ticket.DispatchByMS,
			ticket.Epoch,
			j.epoch,
		)
		switch {
		case err != nil:
		case !certain:
			report, err = j.attest(ticket, Ending{Outcome: contracts.OutcomeForgotten})
		case ifAbsent == nil:
			report, err = j.attest(ticket, Ending{Outcome: contracts.OutcomeAbsent})
		default:
			report, err = j.write(ctx, tx, ticket, *ifAbsent)
			written = true
		}
		return err
	})
	if err == nil && size > transfer.Small {
		report, err = j.readLarge(ctx, ticket, size)
	}
	return report, written && err == nil, err
}

// readLarge first grows the context's claim, if it has one. It waits outside any transaction.
func (j *Journal) readLarge(ctx context.Context, ticket contracts.Ticket, size int) (contracts.Report, error) {
	waiting, cancel := context.WithTimeout(ctx, roomWait)
	defer cancel()
	if err := transfer.Resize(waiting, size+evidenceBytes); err != nil {
		return contracts.Report{}, err
	}
	return j.read(ctx, j.db, ticket)
}

func (j *Journal) attest(ticket contracts.Ticket, e Ending) (contracts.Report, error) {
	report, err := contracts.Attest(j.key, ticket, e.Outcome, e.Usage, e.Result)
	if err != nil || len(e.Family.Children)+len(e.Family.Refusals) == 0 {
		return report, err
	}
	return report.WithFamily(j.key, e.Family, nil)
}

// write stores the evidence signed. Were it signed when read, an operation
// whose result has been dropped would come back as one with no output.
func (j *Journal) write(
	ctx context.Context,
	tx sqlx.ExecerContext,
	ticket contracts.Ticket,
	e Ending,
) (contracts.Report, error) {
	report, err := j.attest(ticket, e)
	if err != nil {
		return report, err
	}
	evidence, errEvidence := strictjson.Marshal(report.Evidence)
	result, errResult := strictjson.Marshal(report.Result)
	if err := errors.Join(errEvidence, errResult); err != nil {
		return report, err
	}
	_, err = tx.ExecContext(
		ctx,
		`
		INSERT INTO operations (operation, dispatch_by_ms, ended, mark, memo, evidence, result) VALUES (?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET ended = excluded.ended, evidence = excluded.evidence, result = excluded.result WHERE NOT ended`,
		ticket.Operation,
		ticket.DispatchByMS,
		e.Outcome != contracts.OutcomeRunning,
		int64(executor.Unmarked),
		e.memo,
		evidence,
		result,
	)
	return report, err
}

// read answers "forgotten" for an entry that is damaged, which still keeps its operation from being admitted.
func (j *Journal) read(ctx context.Context, db sqlx.QueryerContext, ticket contracts.Ticket) (contracts.Report, error) {
	var report contracts.Report
	var evidence, result []byte
	var acknowledged bool
	err := db.QueryRowxContext(
		ctx,
		`SELECT evidence, result, acknowledged_ms IS NOT NULL FROM operations WHERE operation = ?`,
		ticket.Operation,
	).Scan(
		&evidence,
		&result,
		&acknowledged,
	)
	if err != nil {
		return report, err
	}
	var intact bool
	report.Evidence, intact = j.decode(ticket.Operation, evidence)
	if intact && !acknowledged {
		intact = strictjson.Unmarshal(result, &report.Result) == nil &&
			report.Verify(contracts.PublicKey(j.key), report.Evidence.Ticket) == nil
	}
	if !intact {
		j.damaged.LoadOrStore(ticket.Operation, false)
		return j.attest(ticket, Ending{Outcome: contracts.OutcomeForgotten})
	}
	return report, nil
}
