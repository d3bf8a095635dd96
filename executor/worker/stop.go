package worker

import (
	"context"
	"maps"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/wait"
)

const (
	// collectionTime is the most of a stop's grace that is kept from the calls, for collecting their results.
	collectionTime = 10 * time.Second
	stopPoll       = 20 * time.Millisecond
	maxServerID    = 64
)

// checkIn is what a server said last, and when.
type checkIn struct {
	executor.CheckIn
	at time.Time
}

func (c checkIn) placing(now time.Time) bool {
	return c.Placing && now.Sub(c.at) < executor.PlacingLease
}

func (c checkIn) collecting(now time.Time) bool {
	return c.Collecting && now.Sub(c.at) < executor.CollectingLease
}

// CheckIn implements executor.Drainer.
func (w *Worker) CheckIn(ctx context.Context, c executor.CheckIn) (executor.StopProgress, error) {
	if err := contracts.CheckSize("a server's ID", len(c.Server), maxServerID); err != nil {
		return executor.StopProgress{}, err
	}
	now := w.now()
	w.mu.Lock()
	if _, known := w.servers[c.Server]; !known {
		maps.DeleteFunc(w.servers, func(_ string, c checkIn) bool { return !c.placing(now) && !c.collecting(now) })
	}
	w.servers[c.Server] = checkIn{c, now}
	progress, idle := executor.StopProgress{Stopping: w.stopping}, w.draining.Err() != nil && len(w.held) == 0
	w.collected = w.collected || (idle && c.Collected)
	w.mu.Unlock()
	if !idle {
		return progress, nil
	}
	kept, err := w.journal.Unacknowledged(ctx, "")
	progress.Empty = err == nil && len(kept) == 0
	return progress, err
}

// Stop is Drain with no call dropped, if grace is long enough. It first tells the servers to place no more
// calls, and runs those that they have placed. It then gives them time to collect the results, if they ask for that.
func (w *Worker) Stop(ctx context.Context, grace time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	w.mu.Lock()
	w.stopping = true
	if w.anyServer(checkIn.collecting) {
		grace -= min(grace/3, collectionTime)
	}
	w.mu.Unlock()
	calls, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	if !w.waitWhile(calls, func() bool { return len(w.held) > 0 || w.anyServer(checkIn.placing) }) && grace > 0 {
		w.log.WarnContext(ctx, "the grace is over, so any call that is left is stopped")
	}
	w.Drain(calls)
	if !w.waitWhile(ctx, func() bool { return !w.collected && w.anyServer(checkIn.collecting) }) {
		w.log.WarnContext(ctx, "stopping before the results were collected: keep the journal, and start on it again")
	}
}

// anyServer needs w.mu.
func (w *Worker) anyServer(says func(checkIn, time.Time) bool) bool {
	for _, c := range w.servers {
		if says(c, w.now()) {
			return true
		}
	}
	return false
}

// waitWhile returns false if ctx ended first. It holds w.mu for busy.
func (w *Worker) waitWhile(ctx context.Context, busy func() bool) bool {
	for {
		w.mu.Lock()
		done := !busy()
		w.mu.Unlock()
		if done || !wait.Sleep(ctx, stopPoll) {
			return done
		}
	}
}
