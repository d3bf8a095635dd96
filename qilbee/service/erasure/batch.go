package erasure

import (
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// A batch is full at this many calls, or after this long.
	batchCalls = 64
	batchTime  = 2 * time.Second
	// A record of cases may be far larger than a call, and counts as this many.
	casesWeight = 16
	listedOpen  = 20
)

// Batch is one bounded commit of an erasure, in one scope. The job's progress
// is in the same commit, so a crash repeats nothing and skips nothing.
type Batch struct {
	Tx *storage.Tx
	In contracts.Namespace
	Target
	// Since is when this round of sweeps began.
	Since time.Time
	// JobsStopped is whether the tenant is suspended. Its jobs then hold no case, and read each again when they resume.
	JobsStopped bool

	findings
	// expiring is whether the batch is retention's.
	expiring   bool
	after      string
	swept      bool
	waitingFor string
	weight     int
	began      time.Time
	staged     map[string]bool
}

// findings are what batches add up to.
type findings struct {
	calls                  int
	tools, open, executors []string
	damaged                bool
}

func newBatch(tx *storage.Tx, in contracts.Namespace) *Batch {
	return &Batch{Tx: tx, In: in, began: time.Now(), staged: map[string]bool{}}
}

func (b *Batch) full() bool { return b.weight >= batchCalls || time.Since(b.began) > batchTime }

// takeCall counts a call, and reports whether it is new to the batch, which may write it only once.
func (b *Batch) takeCall(id string, hidden bool) bool {
	if b.staged[id] {
		return false
	}
	b.staged[id] = true
	b.weight++
	if !hidden {
		b.calls++
	}
	return true
}

// TookCases counts a record of cases, or of their results, that the batch has changed.
func (b *Batch) TookCases() {
	b.weight += casesWeight
	b.Tx.Scrub()
}

// LostCase notes a tool that has lost a visible case.
func (b *Batch) LostCase(tool string) { b.tools = append(b.tools, b.In.Scope+"/"+tool) }

// ranAt notes an executor whose journal may hold a result.
func (b *Batch) ranAt(executor string) { b.executors = append(b.executors, executor) }

// leaveOpen notes a call that cannot be erased yet. A hidden one goes unnamed (R6).
func (b *Batch) leaveOpen(id string, hidden bool) {
	if hidden {
		id = "(hidden)"
	}
	b.open = append(b.open, b.In.Scope+"/"+id)
}

// PassOver notes damage, which must not stop an erasure. It returns the first error of any other kind.
func (b *Batch) PassOver(errs ...error) error {
	for _, err := range errs {
		// A sweep takes no request, so a malformed reference is a record's.
		if storage.IsDamage(err) || errors.Is(err, contracts.InvalidRequest) {
			b.damaged = true
		} else if err != nil {
			return err
		}
	}
	return nil
}

// IsErased reports whether the case of a number, from 1, is erased. Only a damaged record names one that is not there.
func (b *Batch) IsErased(cases []contracts.Case, number int) bool {
	if number < 1 || number > len(cases) {
		b.damaged = true
		return false
	}
	return cases[number-1].Erased
}

// WaitFor ends the batch, and has the record being visited visited again in a while.
func (b *Batch) WaitFor(work string) { b.waitingFor = work }

// Sweep stages the next batch of its way through one kind of record.
type Sweep func(ctx context.Context, b *Batch) error

// Over is the sweep that visits a table's rows under a prefix, of which it reads perPage at a time.
// What a visit has staged before it meets damage is kept.
func Over[T any](
	store storage.Store, table storage.Table[T], prefix string, perPage int,
	visit func(context.Context, *Batch, storage.Row[T]) error,
) Sweep {
	return func(ctx context.Context, b *Batch) error {
		rows, err := table.Salvage(
			ctx, store,
			storage.Query{Tenant: b.In.Tenant, Scope: b.In.Scope, Prefix: prefix, After: b.after, Limit: perPage},
		)
		for _, row := range rows {
			fault := row.Damage
			if fault == nil {
				fault = visit(ctx, b, row.Row)
			}
			if err := b.PassOver(fault); err != nil || b.waitingFor != "" {
				return err
			}
			b.after = row.Key.ID
			if b.full() {
				return nil
			}
		}
		b.swept = len(rows) < perPage
		return err
	}
}
