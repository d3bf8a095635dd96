package lease

import (
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/internal/wait"
)

// PauseInterval is how often running work asks whether it must stop.
const PauseInterval = 250 * time.Millisecond

// ErrPaused is the cause with which Pause.Do stops some work.
var ErrPaused = errors.New("the tenant's jobs are paused")

// Pause reports whether a tenant's jobs must wait. A nil one pauses none.
type Pause func(ctx context.Context, tenant string) bool

// Do runs work unless its tenant is paused, and stops it if that changes. It stops it as a shutdown
// does, by ending its context, so that the job loses nothing. In both cases it returns ErrPaused.
func (paused Pause) Do(ctx context.Context, tenant string, work func(context.Context) error) error {
	if paused == nil {
		return work(ctx)
	}
	if paused(ctx, tenant) {
		return ErrPaused
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		for wait.Sleep(running, PauseInterval) {
			if paused(running, tenant) {
				stop(ErrPaused)
			}
		}
	}()
	err := work(running)
	if err != nil && (errors.Is(context.Cause(running), ErrPaused) || paused(ctx, tenant)) {
		return ErrPaused
	}
	return err
}
