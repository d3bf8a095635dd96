// Package lease is the one mechanism behind all background work.
//
// A job is a record with a due time. A server claims it by writing it back with
// a later one, and from then on the record's version is the fence: once anyone
// else writes the record, whether a rival after the term or a user who cancels,
// every write of the old holder fails.
package lease

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/storage"
)

const (
	pollInterval = 500 * time.Millisecond
	// retryDelay is how soon a job whose work failed is due again.
	retryDelay = time.Second
)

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

// Postpone stores the row, and makes it due after a delay.
func (l *Lease[T]) Postpone(ctx context.Context, delay time.Duration) error {
	tx, err := storage.Begin(ctx, l.store)
	if err != nil {
		return err
	}
	l.Row.Due = tx.Now.Add(delay)
	l.Row.Put(tx)
	// A lease that may be lost is simply taken as lost.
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

// Runner works on the due jobs of one table. Any number may run at once.
type Runner[T any] struct {
	Store storage.Store
	Table storage.Table[T]
	// Term is how long a claim lasts unless it is renewed.
	Term     time.Duration
	Parallel int
	// Work does a job. One that it neither finishes nor postpones is due again after the term.
	Work func(ctx context.Context, lease *Lease[T]) error
	// Wake, if set, says that a job may have become due.
	Wake <-chan struct{}
	Log  *slog.Logger
}

// Run works until ctx ends, and then waits for its jobs to return.
func (r Runner[T]) Run(ctx context.Context) {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	ended := make(chan struct{}, r.Parallel)
	for free := r.Parallel; ctx.Err() == nil; {
		for _, lease := range r.claim(ctx, free) {
			free--
			jobs.Go(func() {
				r.work(ctx, lease)
				ended <- struct{}{}
			})
		}
		select {
		case <-ended:
			free++
		case <-r.Wake:
		case <-time.After(pollInterval):
		case <-ctx.Done():
		}
	}
}

func (r Runner[T]) claim(ctx context.Context, most int) (leases []*Lease[T]) {
	if most == 0 {
		return nil
	}
	var due []storage.Row[T]
	now, err := storage.Now(ctx, r.Store)
	if err == nil {
		due, err = r.Table.Due(ctx, r.Store, now, most)
	}
	r.report(ctx, "", err)
	for _, row := range due {
		lease, err := Claim(ctx, r.Store, row, r.Term)
		if r.report(ctx, row.Key.ID, err); err == nil {
			leases = append(leases, lease)
		}
	}
	return leases
}

func (r Runner[T]) work(ctx context.Context, lease *Lease[T]) {
	err := storage.ReportDamage(r.Store, r.attempt(ctx, lease))
	if r.report(ctx, lease.Row.Key.ID, err); err != nil {
		// Hands the job on without making the next server wait out the term.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = lease.Postpone(ctx, retryDelay)
	}
}

// attempt keeps a malformed job from ending the process, and then that of each server which takes it up.
func (r Runner[T]) attempt(ctx context.Context, lease *Lease[T]) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return r.Work(ctx, lease)
}

func (r Runner[T]) report(ctx context.Context, id string, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, storage.ErrConflict) {
		r.Log.WarnContext(
			ctx, "background work failed, and will be tried again", "kind", string(r.Table), "id", id, "error", err,
		)
	}
}
