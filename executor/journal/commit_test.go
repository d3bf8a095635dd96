package journal

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/contracts"
)

// together runs the callers while a commit is under way, so that their work is all in the next.
func together(j *Journal, callers ...func()) {
	j.commits.turn <- struct{}{}
	var group sync.WaitGroup
	for _, caller := range callers {
		group.Go(caller)
	}
	for queued := 0; queued < len(callers); runtime.Gosched() {
		j.commits.mu.Lock()
		queued = len(j.commits.queued)
		j.commits.mu.Unlock()
	}
	<-j.commits.turn
	group.Wait()
}

func TestWorkThatWaitsSharesACommit(t *testing.T) {
	j, transactions := openNew(t), map[*sqlx.Tx]int{}
	caller := func() {
		must(0, j.commits.transact(func(_ context.Context, tx *sqlx.Tx) error {
			transactions[tx]++
			return nil
		}))
	}
	together(j, caller, caller, caller)
	if len(transactions) != 1 {
		t.Errorf("three callers had %d transactions", len(transactions))
	}
}

func TestAnOperationIsAdmittedOnceInAGroup(t *testing.T) {
	ctx, j := t.Context(), openNew(t)
	broken := errors.New("broken")
	failing := func() {
		err := j.commits.transact(func(ctx context.Context, tx *sqlx.Tx) error {
			tx.MustExecContext(ctx, `UPDATE horizon SET dispatch_by_ms = 9`)
			return broken
		})
		if !errors.Is(err, broken) {
			t.Errorf("the work that failed gave %v", err)
		}
	}
	// Another caller's failure rolls the group back. It must cost no admission, and leave nothing behind.
	for i, others := range [][]func(){nil, {failing}, nil} {
		var admissions atomic.Int64
		ticket := contracts.Ticket{Operation: strconv.Itoa(i), Epoch: j.Epoch(), DispatchByMS: 1}
		admit := func() {
			if must(j.Admit(ctx, ticket, "")) {
				admissions.Add(1)
			}
		}
		together(j, append(slices.Repeat([]func(){admit}, 4), others...)...)
		if got := must(
			j.Report(ctx, ticket),
		).Evidence.Outcome; admissions.Load() != 1 ||
			got != contracts.OutcomeRunning {
			t.Errorf("beside %d failures, it was admitted %d times, and is %s", len(others), admissions.Load(), got)
		}
	}
}

func TestDamageIsFoundInWhatThisProcessWrote(t *testing.T) {
	ctx, j := t.Context(), openNew(t)
	must(j.Fence(ctx, contracts.Ticket{Operation: "call", Epoch: j.Epoch(), DispatchByMS: 1}, "", NotReceived()))
	j.db.MustExecContext(ctx, `UPDATE operations SET evidence =
		CAST(replace(CAST(evidence AS TEXT), '"dispatch_by_ms":1', '"dispatch_by_ms":2') AS BLOB)`)
	if listed := must(j.Unacknowledged(ctx, "")); len(listed) != 0 {
		t.Errorf("it lists %+v", listed)
	}
}
