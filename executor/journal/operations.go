package journal

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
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
	return Ending{Outcome: outcome, Usage: contracts.Usage{WallMS: &zero, CPUMS: &zero, MaxRSSBytes: &zero}, Result: contracts.Result{Error: failure}}
}

// NotReceived is the fence for a dispatch that did not arrive in time.
func NotReceived() Ending {
	return Unstarted(contracts.OutcomeNotStarted, &contracts.Failure{
		Code: contracts.FailNotReceived, Message: "the executor did not receive the call in time, and now never will run it",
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
func (j *Journal) Fence(ctx context.Context, ticket contracts.Ticket, memo string, ending Ending) (contracts.Report, error) {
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
func (j *Journal) lookup(ctx context.Context, ticket contracts.Ticket, ifAbsent *Ending) (report contracts.Report, written bool, err error) {
	err = j.transact(ctx, func(tx *sqlx.Tx) error {
		if report, err = read(ctx, tx, ticket.Operation); !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		var certain bool
		err = tx.GetContext(ctx, &certain,
			`SELECT ?1 > dispatch_by_ms AND EXISTS (SELECT 1 FROM epochs WHERE id = ?2 AND (sealed OR id = ?3)) FROM horizon`,
			ticket.DispatchByMS, ticket.Epoch, j.epoch)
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
	return report, written && err == nil, err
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
func (j *Journal) write(ctx context.Context, tx sqlx.ExecerContext, ticket contracts.Ticket, e Ending) (contracts.Report, error) {
	report, err := j.attest(ticket, e)
	if err != nil {
		return report, err
	}
	evidence, errEvidence := strictjson.Marshal(report.Evidence)
	result, errResult := strictjson.Marshal(report.Result)
	if err := errors.Join(errEvidence, errResult); err != nil {
		return report, err
	}
	_, err = tx.ExecContext(ctx, `
		INSERT INTO operations (operation, dispatch_by_ms, ended, mark, memo, evidence, result) VALUES (?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET ended = excluded.ended, evidence = excluded.evidence, result = excluded.result WHERE NOT ended`,
		ticket.Operation, ticket.DispatchByMS, e.Outcome != contracts.OutcomeRunning, int64(executor.Unmarked), e.memo, evidence, result)
	return report, err
}

func read(ctx context.Context, tx *sqlx.Tx, operation string) (contracts.Report, error) {
	var report contracts.Report
	var evidence, result []byte
	err := tx.QueryRowContext(ctx, `SELECT evidence, coalesce(result, '{}') FROM operations WHERE operation = ?`, operation).Scan(&evidence, &result)
	if err != nil {
		return report, err
	}
	err = errors.Join(strictjson.Unmarshal(evidence, &report.Evidence), strictjson.Unmarshal(result, &report.Result))
	return report, err
}
