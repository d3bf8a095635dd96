package lease_test

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

const jobs storage.Table[string] = "job"

type work = func(context.Context, *lease.Lease[string]) error

// clockedStore lets a test move time on.
type clockedStore struct {
	storage.Store
	ahead atomic.Int64
}

func (s *clockedStore) Now(ctx context.Context) (time.Time, error) {
	now, err := s.Store.Now(ctx)
	return now.Add(time.Duration(s.ahead.Load())), err
}

func withJobs(t *testing.T, count int) *clockedStore {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "q.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	err = storage.Transact(t.Context(), store, func(tx *storage.Tx) error {
		for i := range count {
			job := jobs.New(contracts.Namespace{}, strconv.Itoa(i), "new")
			job.Due = tx.Now
			job.Put(tx)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return &clockedStore{Store: store}
}

func run(t *testing.T, store storage.Store, parallel int, w work) {
	var group sync.WaitGroup
	group.Go(func() {
		lease.Runner[string]{
			Store:    store,
			Table:    jobs,
			Term:     time.Hour,
			Parallel: parallel,
			Work:     w,
			Log:      slog.New(slog.DiscardHandler),
		}.Run(t.Context())
	})
	t.Cleanup(group.Wait)
}

func finish(ctx context.Context, l *lease.Lease[string], value string) error {
	return l.Finish(ctx, func(*storage.Tx) (string, error) { return value, nil })
}

func TestRivalsShareTheJobs(t *testing.T) {
	store, done := withJobs(t, 50), make(chan string, 500)
	for range 3 {
		run(t, store, 4, func(ctx context.Context, l *lease.Lease[string]) error {
			defer func() { done <- l.Row.Key.ID }()
			return finish(ctx, l, "done")
		})
	}
	seen := map[string]bool{}
	for range 50 {
		id := <-done
		if seen[id] {
			t.Fatalf("job %s was claimed twice in one term", id)
		}
		seen[id] = true
	}
}

func TestAHolderIsFencedOnceItsTermIsOver(t *testing.T) {
	store, holders := withJobs(t, 1), make(chan *lease.Lease[string], 2)
	run(t, store, 2, func(ctx context.Context, l *lease.Lease[string]) error {
		holders <- l
		<-ctx.Done()
		return nil
	})
	stalled := <-holders
	store.ahead.Store(int64(time.Hour))
	successor := <-holders

	for _, err := range []error{stalled.Renew(t.Context()), finish(t.Context(), stalled, "stale")} {
		if !errors.Is(err, storage.ErrConflict) {
			t.Errorf("the stalled holder's write gave %v", err)
		}
	}
	err := errors.Join(successor.Renew(t.Context()), finish(t.Context(), successor, "fresh"))
	if row, _ := jobs.Get(t.Context(), store, contracts.Namespace{}, "0"); err != nil || row.Value != "fresh" ||
		!row.Due.IsZero() {
		t.Errorf("the job is %+v, %v", row, err)
	}
}

func TestFailedWorkIsDueAgainBeforeItsTerm(t *testing.T) {
	tries := make(chan int64, 100)
	run(t, withJobs(t, 1), 1, func(_ context.Context, l *lease.Lease[string]) error {
		tries <- l.Row.Version
		return errors.New("no luck")
	})
	if first, second := <-tries, <-tries; second <= first {
		t.Errorf("the fence went from %d to %d", first, second)
	}
}
