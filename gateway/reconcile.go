package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// longPoll is how long an executor is asked to hold its answer about a running call.
	longPoll = 2 * time.Second
	// askAgain spaces out questions that are answered at once with no outcome.
	askAgain = 250 * time.Millisecond
	// The time that an executor gets to answer, with someone waiting and without.
	promptGrace     = 3 * time.Second
	backgroundGrace = 10 * time.Second
)

// askOptions is how to ask an executor about a call.
type askOptions struct {
	wait, grace time.Duration
	// fence gives up on a dispatch that has not arrived, even before it is overdue.
	fence bool
}

// reconcile asks a call's own executor about it, and records the answer or the
// lack of one. It never dispatches (I5).
func (g *Gateway) reconcile(
	ctx context.Context, v invocation.Invocation, options askOptions,
) (invocation.Invocation, error) {
	if v.Composite && g.executors.Halted() != nil {
		return v, g.waitOutRestore(ctx, v, options)
	}
	if v.Ended {
		return g.closeChildren(ctx, v, options.wait)
	}
	now, err := storage.Now(ctx, g.store)
	if err != nil {
		return v, err
	}
	asking, end := g.reports.Open(ctx, v.Tenant)
	defer end()
	report, err := g.ask(asking, v, executor.Query{
		Ticket: v.Ticket(), Fence: options.fence || v.Overdue(now),
		Seen: len(v.Requests), Wait: executor.WaitFor(options.wait),
	}, options.wait+options.grace)
	if ctx.Err() != nil {
		return v, ctx.Err() // the asker left, which says nothing of the executor
	}
	if errors.Is(err, contracts.Overloaded) {
		// There is no room for the result yet, which casts no doubt on the call.
		wait.Sleep(ctx, askAgain)
		return v, nil
	}
	event, known := g.eventOf(ctx, v, report, err, options.wait), row{Value: v}
	if report.Request != nil { // the commit that records it checks the version
		if known, err = g.recall(ctx, v.Namespace, v.ID); err != nil {
			return v, err
		}
	}
	step, err := g.advance(ctx, known, event, nil)
	end() // before its children need room
	switch v = step.Next; {
	case err != nil:
		return v, err
	case !v.Closing() && step.Verified:
		return g.serveChildRequests(ctx, v, report, options)
	case v.Closing() && v.HasChildren():
		return g.closeChildren(ctx, v, options.wait)
	}
	return v, nil
}

// waitOutRestore leaves a composite as it is, since a restore may have lost some of its children.
// It still passes a cancel on.
func (g *Gateway) waitOutRestore(ctx context.Context, v invocation.Invocation, options askOptions) error {
	if v.CancelRequested {
		_, _ = g.ask(ctx, v, executor.Query{Ticket: v.Ticket()}, options.grace)
	}
	wait.Sleep(ctx, min(options.wait, askAgain))
	return ctx.Err()
}

func (g *Gateway) ask(
	ctx context.Context, v invocation.Invocation, query executor.Query, timeout time.Duration,
) (contracts.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout+transferTime(v.OutputBytes))
	defer cancel()
	client, err := g.executors.Client(ctx, v.Executor)
	query.Memo = v.Memo()
	switch {
	case err != nil:
		return contracts.Report{}, err
	case v.CancelRequested:
		return client.Cancel(ctx, query)
	}
	return client.Status(ctx, query)
}

// transferTime allows for messages above the usual limit, which on a slow link could otherwise never get through.
func transferTime(bytes int) time.Duration {
	return time.Duration(max(0, bytes>>20-1)) * 3 * time.Second
}
