package scripted

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/wait"
)

// Halfway is the one report of progress that a call with logs makes.
var Halfway = contracts.Progress{Done: 1, Total: 2, Message: "halfway"}

// Events implements executor.EventSource. A running call shows the first half of its logs.
func (e *Executor) Events(ctx context.Context, q executor.EventQuery) (executor.Events, error) {
	if changed := e.nextChange(executor.Query{Ticket: q.Ticket}); changed != nil && q.Updates > 0 {
		wait.Signal(ctx, q.Wait.Duration(), changed)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	op := e.operations[q.Ticket.Operation]
	if op == nil || !op.running() {
		return executor.Events{}, nil
	}
	shown := op.input.Logs[:len(op.input.Logs)/2]
	news := executor.Events{Held: true, Logs: shown[min(q.LogBytes, len(shown)):], Updates: 1}
	if q.Updates == 0 {
		news.Progress = &Halfway
	}
	return news, nil
}
