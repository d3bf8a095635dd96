package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/internal/memo"
	"github.com/qilbee-tools/platform/storage"
)

const (
	pollInterval = 500 * time.Millisecond
	// retryDelay is how soon a job whose work failed is due again. Each attempt writes the job's record, so for one
	// that keeps failing, as on a damaged record, the delay doubles after each failuresPerDoubling.
	retryDelay                        = time.Second
	failuresPerDoubling, maxDoublings = 10, 4
	// pausedDelay is how soon a job whose tenant is paused is due again.
	pausedDelay = 5 * time.Second
)

// Waker tells a Runner that a job is due, so that the job does not wait for the next poll. Give it a capacity of 1.
type Waker chan struct{}

// Wake never blocks.
func (w Waker) Wake() {
	select {
	case w <- struct{}{}:
	default:
	}
}

// Runner works on the due jobs of one table. Any number may run at once.
type Runner[T any] struct {
	Store storage.Store
	Table storage.Table[T]
	// Term is how long a claim lasts unless it is renewed.
	Term     time.Duration
	Parallel int
	// PerTenant, if set, is how many of one tenant's jobs it runs at once. It postpones the others.
	PerTenant int
	// Work does a job. One that it neither finishes nor postpones is due again after the term.
	Work func(ctx context.Context, lease *Lease[T]) error
	// Paused, if set, holds back the jobs of some tenants.
	Paused Pause
	// Wake, if set, says that a job may have become due.
	Wake <-chan struct{}
	Log  *slog.Logger

	// failures counts each job's failures in a row at this server.
	failures *memo.Cache[storage.Key, int]
}

// Run works until ctx ends, and then waits for its jobs to return.
func (r Runner[T]) Run(ctx context.Context) {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	r.failures = new(memo.Cache[storage.Key, int])
	ended, shares := make(chan struct{}, r.Parallel), map[string]chan struct{}{}
	for free := r.Parallel; ctx.Err() == nil; {
		if free == r.Parallel {
			clear(shares) // or it would keep every tenant that has ever had a job
		}
		for _, lease := range r.claim(ctx, free) {
			free--
			tenant := lease.Row.Key.Tenant
			if shares[tenant] == nil {
				shares[tenant] = make(chan struct{}, cmp.Or(r.PerTenant, r.Parallel))
			}
			share := shares[tenant]
			jobs.Go(func() {
				r.work(ctx, lease, share)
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
		r.report(ctx, row.Key.ID, err)
		if err == nil {
			leases = append(leases, lease)
		}
	}
	return leases
}

func (r Runner[T]) work(ctx context.Context, lease *Lease[T], share chan struct{}) {
	key := lease.Row.Key
	failures, _ := r.failures.Get(key)
	err := storage.ReportDamage(r.Store, r.attempt(ctx, lease, share))
	if err == nil || errors.Is(err, storage.ErrConflict) {
		r.failures.Delete(key)
		failures = 0
	} else {
		r.failures.Put(key, failures+1, 1<<10)
	}
	if err != nil {
		r.report(ctx, key.ID, err)
		// Hands the job on without making the next server wait out the term.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = lease.Postpone(ctx, retryDelay<<min(failures/failuresPerDoubling, maxDoublings))
	}
}

// attempt does a job if its tenant's share has room. It recovers from a panic, or else
// a malformed job would end this process, and then that of each server which takes it up.
func (r Runner[T]) attempt(ctx context.Context, lease *Lease[T], share chan struct{}) (err error) {
	select {
	case share <- struct{}{}:
	default:
		return lease.Postpone(ctx, pollInterval)
	}
	defer func() {
		<-share
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	err = r.Paused.Do(ctx, lease.Row.Key.Tenant, func(ctx context.Context) error { return r.Work(ctx, lease) })
	if errors.Is(err, ErrPaused) {
		return lease.Postpone(ctx, pausedDelay)
	}
	return err
}

func (r Runner[T]) report(ctx context.Context, id string, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, storage.ErrConflict) {
		const message = "background work failed, and will be tried again"
		r.Log.WarnContext(ctx, message, "kind", string(r.Table), "id", id, "error", err)
	}
}
