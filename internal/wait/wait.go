// Package wait pauses and polls, for no longer than a context lasts.
package wait

import (
	"context"
	"time"
)

// Sleep pauses for d. It returns false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	Signal(ctx, d, nil)
	return ctx.Err() == nil
}

// Signal pauses until signal can be received from, for at most d. It reports whether it could.
func Signal(ctx context.Context, d time.Duration, signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	case <-time.After(d):
	case <-ctx.Done():
	}
	return false
}

// Poll calls read at each interval until it is done or fails, the limit has passed, or ctx ends.
// It always reads once, and returns what it read last: running out of time is not an error.
func Poll[T any](ctx context.Context, limit, interval time.Duration, read func() (T, bool, error)) (T, error) {
	deadline := time.Now().Add(limit)
	for {
		value, done, err := read()
		left := time.Until(deadline)
		if err != nil || done || left <= 0 || !Sleep(ctx, min(interval, left)) {
			return value, err
		}
	}
}
