package storage

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/internal/wait"
)

const (
	// tokenLife is the least time for which a token is kept. Apply repeats a commit for much less.
	tokenLife       = 6 * applyTimeout
	compactInterval = 2 * time.Second
	// warnInterval keeps a lasting failure from filling the log.
	warnInterval = time.Minute
)

// TokenPruner is a Store that can remove the tokens of old commits.
type TokenPruner interface {
	Store
	// ForgetTokens removes those that were committed before a time on the store's clock.
	// A repeat of one of their changes then conflicts, as any other stale change does.
	ForgetTokens(ctx context.Context, before time.Time) error
}

// Compactor is a Store that can keep finished records in less room.
type Compactor interface {
	Store
	// Compact does that to those that are finished now, and says how many they were. No reader or writer can tell.
	Compact(ctx context.Context) (int, error)
}

// Maintain prunes tokens and compacts records, where a store can, until ctx ends. Any number may run at once.
func Maintain(ctx context.Context, store Store, log *slog.Logger) {
	store = unmonitored(store)
	var jobs sync.WaitGroup
	repeat := func(what string, interval time.Duration, step func() error) {
		jobs.Go(func() {
			var warned time.Time
			for wait.Sleep(ctx, interval) {
				if err := step(); err != nil && ctx.Err() == nil && time.Since(warned) >= warnInterval {
					warned = time.Now()
					log.WarnContext(ctx, what, "error", err)
				}
			}
		})
	}
	if pruner, ok := store.(TokenPruner); ok {
		var last time.Time
		repeat("prune commit tokens", tokenLife, func() (err error) {
			last, err = pruneTokens(ctx, pruner, last)
			return err
		})
	}
	if compactor, ok := store.(Compactor); ok {
		repeat("compact finished records", compactInterval, func() error {
			_, err := compactor.Compact(ctx)
			return err
		})
	}
	jobs.Wait()
}

// pruneTokens is given the store's time of tokenLife ago, as this machine counts, and returns that of now.
// It removes the tokens that are old by both clocks, so that a step of the store's removes none early.
func pruneTokens(ctx context.Context, store TokenPruner, last time.Time) (time.Time, error) {
	now, err := Now(ctx, store)
	if err != nil {
		return last, err
	}
	before := now.Add(-tokenLife)
	if last.Before(before) {
		before = last
	}
	return now, store.ForgetTokens(ctx, before)
}
