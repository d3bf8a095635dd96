package journal

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/jmoiron/sqlx"
	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor/journal/rules"
	"github.com/qilbee-tools/platform/internal/transfer"
)

// Ending is how an operation ended.
type Ending struct {
	Outcome contracts.Outcome
	Usage   contracts.Usage
	Result  contracts.Result
	Family  contracts.Family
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
	got, err := j.ask(ctx, request{ticket: ticket, rule: rules.Admit, memo: memo, fence: NotReceived()})
	return got.Start && err == nil, err
}

// Report says what is known of an operation.
func (j *Journal) Report(ctx context.Context, ticket contracts.Ticket) (contracts.Report, error) {
	got, err := j.ask(ctx, request{ticket: ticket, rule: rules.Report})
	return got.report, err
}

// Fence is Report, but first gives an operation that never arrived an ending, so that it can never be admitted (I5).
func (j *Journal) Fence(ctx context.Context, ticket contracts.Ticket, memo string, e Ending) (contracts.Report, error) {
	rule := func(f rules.Facts) rules.Decision { return rules.Fence(f, e.Outcome) }
	got, err := j.ask(ctx, request{ticket: ticket, rule: rule, memo: memo, fence: e})
	return got.report, err
}

// End records how an admitted operation ended, and returns the report that it will give from now on.
func (j *Journal) End(ctx context.Context, ticket contracts.Ticket, ending Ending) (contracts.Report, error) {
	if err := addRequests(ctx, j.db, ticket.Operation, &ending); err != nil {
		return contracts.Report{}, err
	}
	result, err := strictjson.MarshalParts(ending.Result)
	if err != nil {
		return contracts.Report{}, err
	}
	if result.Len() <= transfer.Small {
		return j.end(ticket, ending, storedResult{result: result.Bytes()}, func() error { return nil })
	}
	name := rand.Text()
	j.files.pinned.Store(name, true)
	// The disk takes a large result while the processor signs it.
	var writing errgroup.Group
	writing.Go(func() error { return j.files.write(name, result) })
	report, err := j.end(ticket, ending, storedResult{file: name}, writing.Wait)
	j.files.pinned.Delete(name)
	if err != nil {
		err = errors.Join(err, j.sweepFiles(ctx)) // or each retry would take more of a full disk
	}
	return report, err
}

// end commits an ending once its result is ready.
func (j *Journal) end(t contracts.Ticket, e Ending, stored storedResult, ready func() error) (contracts.Report, error) {
	report, err := j.sign(t, e)
	if err := errors.Join(err, ready()); err != nil {
		return report, err
	}
	return report, j.commits.transact(func(ctx context.Context, tx *sqlx.Tx) error {
		entry, err := j.readEntry(ctx, tx, t.Operation)
		if err != nil || !rules.MayEnd(entry) {
			return err
		}
		return j.write(ctx, tx, report.Evidence, stored, "")
	})
}

// request is a ticket, the rule that decides about it, and what a new entry for it would hold.
type request struct {
	ticket contracts.Ticket
	rule   func(rules.Facts) rules.Decision
	memo   string
	fence  Ending
}

type answer struct {
	rules.Decision
	found  row
	report contracts.Report
}

// ask applies a rule in a transaction of its own, and gives the report that the rule chose.
func (j *Journal) ask(ctx context.Context, r request) (got answer, err error) {
	err = j.commits.transact(func(ctx context.Context, tx *sqlx.Tx) (err error) {
		got, err = j.apply(ctx, tx, r)
		return err
	})
	if err == nil && got.Outcome == "" {
		got.report, err = j.storedReport(ctx, got.found)
	}
	return got, err
}

// apply reads the facts, asks the rule, and writes what the rule says to write.
func (j *Journal) apply(ctx context.Context, tx *sqlx.Tx, r request) (answer, error) {
	found, err := j.readRow(ctx, tx, r.ticket)
	if err != nil {
		return answer{}, err
	}
	got := answer{Decision: r.rule(found.Facts), found: found}
	if got.Outcome == "" {
		return got, nil
	}
	ending := Ending{Outcome: got.Outcome}
	if got.Outcome == r.fence.Outcome {
		ending = r.fence
	}
	if err := addRequests(ctx, tx, r.ticket.Operation, &ending); err != nil {
		return got, err
	}
	got.report, err = j.sign(r.ticket, ending)
	if err != nil || !got.Write {
		return got, err
	}
	result, err := strictjson.Marshal(ending.Result)
	if err != nil {
		return got, err
	}
	return got, j.write(ctx, tx, got.report.Evidence, storedResult{result: result}, r.memo)
}
