// Package lease is the one mechanism behind all background work.
//
// A job is a record with a due time. A server claims it by writing it back with
// a later one, and from then on the record's version is the fence: once anyone
// else writes the record, whether a rival after the term or a user who cancels,
// every write of the old holder fails.
package lease

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/storage"
)

const heartbeatInterval = 500 * time.Millisecond

// Lease is the right to write a job's record. It is for one goroutine.
type Lease[T any] struct {
	// Row is the job. The holder may change its Value before it renews or ends the lease.
	Row   storage.Row[T]
	store storage.Store
	term  time.Duration
}

// Claim takes the lease on a row that is due, for a holder that finds its own work.
func Claim[T any](ctx context.Context, store storage.Store, row storage.Row[T], term time.Duration) (*Lease[T], error) {
	lease := &Lease[T]{row, store, term}
	return lease, lease.Renew(ctx)
}

// Commit is Renew, together with whatever stage adds. All of it is then fenced by the lease.
func (l *Lease[T]) Commit(ctx context.Context, stage func(tx *storage.Tx) error) error {
	tx, err := storage.Begin(ctx, l.store)
	if err == nil {
		err = stage(tx)
	}
	if err != nil {
		return err
	}
	l.Row.Due = tx.Now.Add(l.term)
	l.Row.Put(tx)
	if err = tx.Commit(ctx, l.store); err == nil {
		l.Row.Version++
	}
	return err
}

// Renew stores the row and starts a new term. After an error the lease is lost.
func (l *Lease[T]) Renew(ctx context.Context) error { return l.Postpone(ctx, l.term) }

// Advance is Commit for a step that returns the job's next value. After a failure
// the job keeps its old value, since the runner stores that when it hands the job on.
func (l *Lease[T]) Advance(ctx context.Context, step func(tx *storage.Tx) (T, error)) error {
	before := l.Row.Value
	err := l.Commit(ctx, func(tx *storage.Tx) (err error) {
		l.Row.Value, err = step(tx)
		return err
	})
	if err != nil {
		l.Row.Value = before
	}
	return err
}

// Hold renews the lease until work returns. Work runs on another goroutine, and must not use the lease.
// beforeRenewal, unless nil, may change the row. If it fails or the lease is lost, Hold stops the work.
func (l *Lease[T]) Hold(ctx context.Context, work func(context.Context) error, beforeRenewal func() error) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	finished := make(chan error, 1)
	go func() { finished <- work(running) }()
	for {
		select {
		case err := <-finished:
			return err
		case <-time.After(heartbeatInterval):
		}
		var err error
		if beforeRenewal != nil {
			err = beforeRenewal()
		}
		if err == nil {
			err = l.Renew(ctx)
		}
		if err != nil {
			stop()
			<-finished //nolint:errcheck // it was stopped, so its error says nothing
			return err
		}
	}
}

// Postpone stores the row, and makes it due after a delay.
func (l *Lease[T]) Postpone(ctx context.Context, delay time.Duration) error {
	tx, err := storage.Begin(ctx, l.store)
	if err != nil {
		return err
	}
	l.Row.Due = tx.Now.Add(delay)
	l.Row.Put(tx)
	// If the outcome is unknown, the holder treats the lease as lost, so one try is enough.
	if err = tx.Attempt(ctx, l.store); err == nil {
		l.Row.Version++
	}
	return err
}

// Finish stores the value that conclude returns, as never due again, with whatever else it stages.
func (l *Lease[T]) Finish(ctx context.Context, conclude func(tx *storage.Tx) (T, error)) error {
	tx, err := storage.Begin(ctx, l.store)
	if err != nil {
		return err
	}
	finished := l.Row
	if finished.Value, err = conclude(tx); err != nil {
		return err
	}
	finished.Due = time.Time{}
	finished.Put(tx)
	return tx.Commit(ctx, l.store)
}
