package worker

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/tracing"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/journal"
)

// operation is a dispatch that this process holds. It is held from before the
// journal admits it until after the journal has its ending, so a cancel that
// finds it running always finds it here.
type operation struct {
	ticket contracts.Ticket
	cancel context.CancelFunc
	// admitted is closed once the journal has been asked, and done once there is no more to do.
	admitted, done chan struct{}
	family         family
	// final, once done, is its durable report, if it has one.
	final *contracts.Report
}

// Dispatch implements executor.Executor.
func (w *Worker) Dispatch(ctx context.Context, d executor.Dispatch) (contracts.Report, error) {
	if w.disk.full() && w.find(d.Ticket) == nil {
		return w.journal.Fence(ctx, d.Ticket, d.Memo, refusal(contracts.FailDiskFull, "the executor starts no call while "+diskFull))
	}
	op := w.hold(ctx, d)
	if op == nil {
		return w.journal.Fence(ctx, d.Ticket, d.Memo, refusal(contracts.FailExecutorBusy, "the executor is full or shutting down"))
	}
	select {
	case <-op.admitted:
		return w.await(ctx, executor.Query{Ticket: d.Ticket, Wait: d.Wait})
	case <-ctx.Done():
		return contracts.Report{}, ctx.Err()
	}
}

// Status implements executor.Executor.
func (w *Worker) Status(ctx context.Context, q executor.Query) (contracts.Report, error) {
	if q.Fence {
		if report, err := w.journal.Fence(ctx, q.Ticket, q.Memo, journal.NotReceived()); err != nil || !running(report) {
			return report, err
		}
	}
	return w.await(ctx, q)
}

// Cancel implements executor.Executor.
func (w *Worker) Cancel(ctx context.Context, q executor.Query) (contracts.Report, error) {
	report, err := w.journal.Fence(ctx, q.Ticket, q.Memo, journal.Unstarted(contracts.OutcomeCancelled, nil))
	if err != nil || !running(report) {
		return report, err
	}
	if op := w.find(q.Ticket); op != nil {
		op.cancel()
	}
	q.Seen = contracts.MaxChildren // no request matters now
	return w.await(ctx, q)
}

// hold starts work on a dispatch, unless that has begun. It returns nil if there is no room.
func (w *Worker) hold(request context.Context, d executor.Dispatch) *operation {
	w.mu.Lock()
	defer w.mu.Unlock()
	name, tenant, capacity := d.Ticket.Operation, d.Artifact.Tenant, w.info().Capacity
	full := len(w.held) >= capacity || w.heldFor[tenant] >= share(capacity)
	// Were a child turned away, its parents could be what keeps the worker full.
	if op, ok := w.held[name]; ok || capacity == 0 || (full && !d.Child) {
		return op
	}
	ctx, cancel := context.WithCancel(tracing.Carry(request, w.alive))
	op := &operation{ticket: d.Ticket, cancel: cancel, admitted: make(chan struct{}), done: make(chan struct{})}
	w.held[name] = op
	w.heldFor[tenant]++
	w.tasks.Go(func() {
		defer close(op.done)
		defer cancel()
		// An admission that was cut short would be neither a yes nor a no.
		admitted, err := w.journal.Admit(context.WithoutCancel(ctx), d.Ticket, d.Memo)
		close(op.admitted)
		switch {
		case err != nil:
			w.log.Error("admit an operation", "operation", name, "error", err)
		case admitted:
			op.final = w.record(d.Ticket, w.execute(ctx, d, &op.family))
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.held, name)
		w.heldFor[tenant]--
	})
	return op
}

// record keeps trying while the worker lives, since an ending that is not durable must not be reported.
func (w *Worker) record(ticket contracts.Ticket, ending journal.Ending) *contracts.Report {
	for {
		report, err := w.journal.End(context.Background(), ticket, ending)
		if err == nil {
			return &report
		}
		w.log.Error("record an operation's ending", "operation", ticket.Operation, "error", err)
		select {
		case <-time.After(time.Second):
		case <-w.alive.Done():
			return nil
		}
	}
}

func (w *Worker) find(ticket contracts.Ticket) *operation {
	w.mu.Lock()
	defer w.mu.Unlock()
	if op := w.held[ticket.Operation]; op != nil && op.ticket == ticket {
		return op
	}
	return nil
}

func (w *Worker) await(ctx context.Context, q executor.Query) (contracts.Report, error) {
	op := w.find(q.Ticket)
	if op == nil {
		return w.journal.Report(ctx, q.Ticket)
	}
	select {
	case <-op.done:
		if op.final != nil {
			return *op.final, nil
		}
	case <-op.family.beyond(q.Seen):
	case <-time.After(q.Wait.Duration()):
	case <-ctx.Done():
	}
	report, err := w.journal.Report(ctx, q.Ticket)
	if open, next := op.family.describe(q.Seen); err == nil && running(report) && len(open.Waiting) > 0 {
		return report.WithFamily(w.key, open, next)
	}
	return report, err
}

func running(report contracts.Report) bool {
	return report.Evidence.Outcome == contracts.OutcomeRunning
}
