package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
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

// inquiry is how to ask an executor about a call.
type inquiry struct {
	wait, grace time.Duration
	// fence gives up on a dispatch that has not arrived, even before it is overdue.
	fence bool
}

// reconcile asks a call's own executor about it, and records the answer or the
// lack of one. It never dispatches (I5).
func (g *Gateway) reconcile(ctx context.Context, v invocation.Invocation, how inquiry) (invocation.Invocation, error) {
	if v.Composite && g.fleet.Halted() != nil {
		return v, g.standBy(ctx, v, how)
	}
	if v.Ended {
		return g.windDown(ctx, v, how.wait)
	}
	now, err := storage.Now(ctx, g.store)
	if err != nil {
		return v, err
	}
	asking, end := g.reports.Open(ctx, v.Tenant)
	defer end()
	report, err := g.ask(asking, v, executor.Query{
		Ticket: v.Ticket(), Fence: how.fence || v.Overdue(now), Seen: len(v.Requests), Wait: executor.WaitFor(how.wait),
	}, how.wait+how.grace)
	if ctx.Err() != nil {
		return v, ctx.Err() // the asker left, which says nothing of the executor
	}
	if errors.Is(err, contracts.Overloaded) {
		// There is no room for the result yet, which casts no doubt on the call.
		pause(ctx, askAgain, nil)
		return v, nil
	}
	v, err = g.record(ctx, v, heard(report, err), nil)
	end() // before its children need room
	switch {
	case err != nil:
		return v, err
	case !v.Winding():
		return g.tend(ctx, v, report, how)
	case v.HasChildren():
		return g.windDown(ctx, v, how.wait)
	}
	return v, nil
}

// standBy leaves a composite as it is, since a restore may have lost some of its children. It still passes a cancel on.
func (g *Gateway) standBy(ctx context.Context, v invocation.Invocation, how inquiry) error {
	if v.CancelRequested {
		_, _ = g.ask(ctx, v, executor.Query{Ticket: v.Ticket()}, how.grace)
	}
	pause(ctx, min(how.wait, askAgain), nil)
	return ctx.Err()
}

func (g *Gateway) ask(
	ctx context.Context, v invocation.Invocation, query executor.Query, timeout time.Duration,
) (contracts.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout+transferTime(v.OutputBytes))
	defer cancel()
	client, err := g.fleet.Reach(ctx, v.Executor)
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

func pause(ctx context.Context, most time.Duration, until <-chan struct{}) (reached bool) {
	select {
	case <-until:
		return true
	case <-time.After(most):
	case <-ctx.Done():
	}
	return false
}
