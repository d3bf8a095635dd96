package gateway

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/tracing"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

// dispatchWait lets a quick call answer its own dispatch, and so cost two commits in all.
const dispatchWait = 200 * time.Millisecond

// dispatch sends a reservation to its executor, and follows it for as long as it is known to run.
func (g *Gateway) dispatch(request context.Context, call reservation, finish func()) *sentCall {
	key := call.reserved.Key
	sent := &sentCall{
		reserved: call.reserved.Value, newest: call.reserved, began: call.began,
		dispatched: make(chan struct{}), done: make(chan struct{}),
	}
	g.mu.Lock()
	g.followed[key] = sent
	g.mu.Unlock()

	ctx := tracing.CopyTrace(request, g.alive)
	go func() {
		v, err := g.send(ctx, &call)
		close(sent.dispatched)
		for err == nil && v.State == contracts.StateRunning {
			v, err = g.reconcile(ctx, v, askOptions{wait: longPoll, grace: promptGrace})
		}
		if errors.Is(err, contracts.NotFound) {
			err = errors.Join(err, g.haltIfLost(ctx, v))
		}
		if err != nil && ctx.Err() == nil {
			g.log.WarnContext(ctx, "a call is left for reconciliation", "operation", v.Ticket().Operation, "error", err)
		}
		sent.last = v
		call.slot.Release()
		g.mu.Lock()
		delete(g.followed, key)
		g.mu.Unlock()
		finish()
		close(sent.done)
	}()
	return sent
}

// send lets go of the input as soon as it can.
func (g *Gateway) send(ctx context.Context, call *reservation) (invocation.Invocation, error) {
	transferring := transferTime(call.message.Size() + call.reserved.Value.OutputBytes)
	limited, cancel := context.WithTimeout(ctx, invocation.DispatchWindow+transferring)
	defer cancel()
	limited, end := g.reports.Open(limited, call.reserved.Value.Tenant)
	defer end()
	message := call.message
	message.Wait, call.message = executor.WaitFor(dispatchWait), executor.Dispatch{}
	report, err := call.slot.Client.Dispatch(limited, message)
	outcome, code := report.Evidence.Outcome, cmp.Or(report.Result.Error, new(contracts.Failure)).Code
	switch {
	case errors.Is(err, contracts.Overloaded): // a lack of room for a large message is no fault of the executor's
	case err != nil:
		g.executors.Suspect(call.slot.Executor, err)
	case code == contracts.FailExecutorBusy || code == contracts.FailPackages || code == contracts.FailFiles: // nor these
	case outcome == contracts.OutcomeForgotten || outcome == contracts.OutcomeNotStarted:
		// It has restarted with a new epoch, or has lost its sandbox.
		g.executors.Suspect(call.slot.Executor, errors.New("it refused a dispatch"))
	}
	step, err := g.advance(ctx, call.reserved, g.eventOf(ctx, call.reserved.Value, report, err, 0), nil)
	return step.Next, err
}
