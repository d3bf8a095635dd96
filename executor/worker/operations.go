package worker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/journal"
	"github.com/qilbee-tools/platform/internal/tracing"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/internal/wait"
)

// roomWait is how long a dispatch waits for room for its input. A platform must hear of it within its dispatch window.
const roomWait = 2 * time.Second

// operation is a dispatch that this process holds. It is held from before the
// journal admits it until after the journal has its ending, so a cancel that
// finds it running always finds it here.
type operation struct {
	ticket contracts.Ticket
	cancel context.CancelFunc
	// admitted is closed once the journal has been asked, and done once there is no more to do.
	admitted, done chan struct{}
	children       children
	events         events
	// running is set from its admission until just before its ending is recorded, and runningReport says so.
	running       atomic.Bool
	runningReport func() (contracts.Report, error)
	// final, once done, is its durable report, if it has one.
	final *contracts.Report
}

// Dispatch implements executor.Executor.
func (w *Worker) Dispatch(ctx context.Context, d executor.Dispatch) (contracts.Report, error) {
	if w.disk.full() && w.find(d.Ticket) == nil {
		ending := refusal(contracts.FailDiskFull, "the executor starts no call while "+diskFull)
		return w.journal.Fence(ctx, d.Ticket, d.Memo, ending)
	}
	op := w.find(d.Ticket)
	if op == nil {
		release, err := w.reserveInput(ctx, d)
		if err != nil {
			return w.journal.Fence(ctx, d.Ticket, d.Memo, noRoom())
		}
		op = w.hold(ctx, d, release)
	}
	if op == nil {
		ending := refusal(contracts.FailExecutorBusy, "the executor is full or shutting down")
		return w.journal.Fence(ctx, d.Ticket, d.Memo, ending)
	}
	select {
	case <-op.admitted:
	case <-ctx.Done():
		return contracts.Report{}, ctx.Err()
	}
	report, err := w.await(ctx, op, executor.Query{Ticket: d.Ticket, Wait: d.Wait})
	if errors.Is(err, contracts.Overloaded) {
		// There is no room to send the result yet. The worker does hold the call, and will be asked again.
		return contracts.Attest(w.key, d.Ticket, contracts.OutcomeRunning, contracts.Usage{}, contracts.Result{})
	}
	return report, err
}

// reserveInput waits for room to hold a dispatch until its call ends.
func (w *Worker) reserveInput(ctx context.Context, d executor.Dispatch) (release func(), err error) {
	size := d.Size()
	if size <= transfer.Small {
		return func() {}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, roomWait)
	defer cancel()
	// An artifact of any other depth is refused once it is admitted.
	ctx, release = w.inputs[min(uint(d.Artifact.Tree.Depth), contracts.MaxDepth)].Open(ctx, d.Artifact.Tenant)
	return release, transfer.Resize(ctx, size)
}

func noRoom() journal.Ending {
	return refusal(contracts.FailExecutorBusy, "the executor has too many large calls to make room for this one")
}

// Status implements executor.Executor.
func (w *Worker) Status(ctx context.Context, q executor.Query) (contracts.Report, error) {
	if q.Fence {
		ending := journal.NotReceived()
		if q.Busy {
			ending = noRoom()
		}
		if report, err := w.journal.Fence(ctx, q.Ticket, q.Memo, ending); err != nil || !running(report) {
			return report, err
		}
	}
	return w.await(ctx, w.find(q.Ticket), q)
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
	return w.await(ctx, w.find(q.Ticket), q)
}

// hold starts work on a dispatch, unless that has begun. It returns nil if there is no room.
// It calls release once it has no more use for the dispatch.
func (w *Worker) hold(request context.Context, d executor.Dispatch, release func()) *operation {
	w.mu.Lock()
	defer w.mu.Unlock()
	name, tenant, capacity := d.Ticket.Operation, d.Artifact.Tenant, w.info().Capacity
	full := len(w.held) >= capacity || w.heldFor[tenant] >= share(capacity)
	// Were a child turned away, its parents could be what keeps the worker full.
	if op, ok := w.held[name]; ok || capacity == 0 || (full && !d.Child) {
		release()
		return op
	}
	ctx, cancel := context.WithCancel(tracing.CopyTrace(request, w.alive))
	op := &operation{ticket: d.Ticket, cancel: cancel, admitted: make(chan struct{}), done: make(chan struct{})}
	op.runningReport = sync.OnceValues(func() (contracts.Report, error) {
		return contracts.Attest(w.key, op.ticket, contracts.OutcomeRunning, contracts.Usage{}, contracts.Result{})
	})
	w.held[name] = op
	w.heldFor[tenant]++
	w.tasks.Go(func() {
		defer close(op.done)
		defer release()
		defer cancel()
		// An admission that was cut short would be neither a yes nor a no.
		admitted, err := w.journal.Admit(context.WithoutCancel(ctx), d.Ticket, d.Memo)
		op.running.Store(admitted)
		close(op.admitted)
		switch {
		case err != nil:
			w.log.Error("admit an operation", "operation", name, "error", err)
		case admitted:
			ending := w.execute(ctx, d, op)
			// A platform that saw it listed as ended, and then heard "running", would acknowledge it unread.
			op.running.Store(false)
			op.final = w.record(op.ticket, ending)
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
		if !wait.Sleep(w.alive, time.Second) {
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

// await answers a query, from memory if it is about op, which may be nil.
func (w *Worker) await(ctx context.Context, op *operation, q executor.Query) (contracts.Report, error) {
	if op == nil || op.ticket != q.Ticket {
		return w.journal.Report(ctx, q.Ticket)
	}
	select {
	case <-op.done:
		if op.final != nil {
			return op.finalReport(ctx)
		}
	case <-op.children.beyond(q.Seen):
	case <-time.After(q.Wait.Duration()):
	case <-ctx.Done():
	}
	report, err := w.currentReport(ctx, op)
	if open, next := op.children.describe(q.Seen); err == nil && running(report) && len(open.Waiting) > 0 {
		return report.WithFamily(w.key, open, next)
	}
	return report, err
}

func (op *operation) finalReport(ctx context.Context) (contracts.Report, error) {
	if err := journal.MakeRoom(ctx, len(op.final.Result.Output)); err != nil {
		return contracts.Report{}, err
	}
	return *op.final, nil
}

func (w *Worker) currentReport(ctx context.Context, op *operation) (contracts.Report, error) {
	if op.running.Load() {
		return op.runningReport()
	}
	return w.journal.Report(ctx, op.ticket)
}

func running(report contracts.Report) bool {
	return report.Evidence.Outcome == contracts.OutcomeRunning
}
