package gateway

import (
	"context"
	"iter"
	"time"
	"unicode/utf8"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

// eventPause bounds how often one reader asks an executor for news.
const eventPause = 50 * time.Millisecond

// Events follows a call from a position in its logs until it is final, ctx ends, or the gateway shuts down or
// loses the call. Every few seconds it yields an event, if only an empty one. Any gateway can, since it asks the executor.
func (g *Gateway) Events(
	ctx context.Context, caller contracts.Principal, scope, id string, logBytes int,
) (iter.Seq[contracts.CallEvent], error) {
	_, v, err := g.find(ctx, caller, scope, id, "call.read", readers...)
	if err != nil {
		return nil, err
	}
	return func(yield func(contracts.CallEvent) bool) {
		query := executor.EventQuery{Ticket: v.Ticket(), LogBytes: logBytes, Wait: executor.WaitFor(longPoll)}
		for ctx.Err() == nil && !g.isDraining() {
			news, err := g.askForEvents(ctx, v, query)
			query.LogBytes, query.Updates = query.LogBytes+len(news.Logs), max(query.Updates, news.Updates)
			if !yield(contracts.CallEvent{Logs: news.Logs}) ||
				(news.Progress != nil && !yield(contracts.CallEvent{Progress: news.Progress})) {
				return
			}
			if news.Held {
				wait.Sleep(ctx, eventPause)
				continue
			}
			patience := askAgain // it may be about to arrive
			if err != nil {
				patience = longPoll
			}
			receipt, err := g.await(ctx, v, patience)
			if err != nil {
				return
			}
			if receipt.State.Final() {
				_ = yield(contracts.CallEvent{Logs: rest(receipt.Logs, query.LogBytes)}) &&
					yield(contracts.CallEvent{State: receipt.State})
				return
			}
		}
	}, nil
}

func (g *Gateway) askForEvents(
	ctx context.Context, v invocation.Invocation, query executor.EventQuery,
) (none executor.Events, err error) {
	if v.State.Final() {
		return none, nil
	}
	ctx, cancel := context.WithTimeout(ctx, longPoll+promptGrace)
	defer cancel()
	client, err := g.executors.Reader(ctx, v.Executor)
	source, hasEvents := client.(executor.EventSource)
	if !hasEvents {
		return none, err
	}
	news, err := source.Events(ctx, query)
	if err != nil {
		return none, err
	}
	return news, nil
}

// rest is the text from an offset on, or from the next whole character.
func rest(text string, offset int) string {
	for offset < len(text) && !utf8.RuneStart(text[offset]) {
		offset++
	}
	return text[min(offset, len(text)):]
}

func (g *Gateway) isDraining() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.draining
}
