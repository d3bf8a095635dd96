package subscription

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// leaseTerm is how soon another server takes over from one that died in a delivery.
	leaseTerm      = 5 * time.Second
	defaultTimeout = 30 * time.Second
	// grace is how long a handler is waited for once its context has ended.
	grace = time.Second
	// The pause after a failure doubles from interval, this many times at most.
	doublings = 6
)

// Deliver gives a registered subscriber its events until ctx ends. A lease has one server at a time do so.
func (s Service) Deliver(ctx context.Context, to Subscriber) {
	for ctx.Err() == nil {
		more, err := s.deliverBatch(ctx, to)
		if err != nil && ctx.Err() == nil && !errors.Is(err, storage.ErrConflict) {
			s.Log.WarnContext(ctx, "a subscriber's events will be delivered again", "subscriber", to.Name, "error", err)
		}
		if err != nil || !more {
			wait.Sleep(ctx, interval)
		}
	}
}

// deliverBatch reports whether there may be more. A cursor that is damaged or lost starts at the index's beginning.
func (s Service) deliverBatch(ctx context.Context, to Subscriber) (more bool, err error) {
	row, err := cursors.SalvageOne(ctx, s.Store, everywhere, to.Name)
	if err != nil {
		return false, err
	}
	if now, err := storage.Now(ctx, s.Store); err != nil || row.Due.After(now) {
		return false, err
	}
	events, last, err := s.read(ctx, row.Value)
	if err != nil || last == row.Value.After {
		return false, err
	}
	held, err := lease.Claim(ctx, s.Store, row.Row, leaseTerm)
	if err != nil {
		return false, err
	}
	if len(events) > 0 {
		err = held.Hold(ctx, func(ctx context.Context) error { return to.handle(ctx, events) }, nil)
	}
	// A server that is shutting down still records how far it got, and gives the lease up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if err != nil {
		pause := interval << min(max(held.Row.Value.Failures, 0), doublings)
		held.Row.Value.Failures++
		_ = held.Postpone(ctx, pause) // or else the lease runs out
		return false, err
	}
	return true, held.Finish(ctx, func(*storage.Tx) (cursor, error) {
		return cursor{After: last, Since: row.Value.Since}, nil
	})
}

// handle outlives a handler that panics, and leaves behind one that hangs. Its errors
// wrap none of the host's, which could otherwise pass for the store's own.
func (s Subscriber) handle(ctx context.Context, events []contracts.Event) error {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(s.Timeout, defaultTimeout))
	defer cancel()
	var failure any = "it did not return"
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			if cause := recover(); cause != nil {
				failure = fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		failure = s.Handle(ctx, events)
	}()
	select {
	case <-done:
	case <-ctx.Done():
		if !wait.Signal(context.WithoutCancel(ctx), grace, done) {
			return errors.New("its handler did not return in time")
		}
	}
	if failure != nil {
		return fmt.Errorf("its handler failed: %v", failure)
	}
	return nil
}
