package subscription

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

var acme = contracts.Namespace{Tenant: "acme", Scope: "default"}

type rig struct {
	*testing.T
	Service
	jobs sync.WaitGroup
}

// start runs the background work of two servers.
func start(t *testing.T) *rig {
	t.Parallel()
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "q.db"))
	r := &rig{T: t, Service: Service{Store: store, Log: slog.New(slog.DiscardHandler)}}
	r.check(err)
	t.Cleanup(func() { r.jobs.Wait(); store.Close() })
	settled := feed.Feed{Store: store, Consumers: map[string]feed.Consumer{"subscribers": r.Index}, Log: r.Log}
	for range 2 {
		r.jobs.Go(func() { settled.Run(t.Context()) })
		r.jobs.Go(func() { r.Service.Run(t.Context()) })
	}
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) commit(stage func(*storage.Tx)) {
	r.check(storage.Transact(r.Context(), r.Store, func(tx *storage.Tx) error { stage(tx); return nil }))
}

func settle(tx *storage.Tx, in contracts.Namespace, id string) {
	feed.Schedule(
		tx,
		in,
		feed.Entry{Adds: contracts.UsageTotal{Calls: 1}, Call: &contracts.CallSummary{ID: id}},
		tx.Now,
	)
}

func (r *rig) release(number int) {
	r.commit(func(tx *storage.Tx) { StageRelease(tx, acme, contracts.Release{Number: number}) })
}

// reader notes what it is told. Each failure in turn replaces its answer.
type reader struct {
	mu       sync.Mutex
	told     []string
	failures []func() error
}

func (d *reader) handle(_ context.Context, events []contracts.Event) error {
	d.mu.Lock()
	if len(d.failures) > 0 {
		fail := d.failures[0]
		d.failures = d.failures[1:]
		d.mu.Unlock()
		return fail()
	}
	defer d.mu.Unlock()
	for _, event := range events {
		switch {
		case event.Call != nil:
			d.told = append(d.told, event.Call.ID)
		case event.Release != nil:
			d.told = append(d.told, fmt.Sprint("release ", event.Release.Number))
		default:
			d.told = append(d.told, fmt.Sprint(event.Kind, " ", event.Usage.CPUMS))
		}
	}
	return nil
}

// subscribe delivers from two servers until stop is called.
func (r *rig) subscribe(to Subscriber) (stop func()) {
	r.check(r.Register(r.Context(), []Subscriber{to}))
	ctx, cancel := context.WithCancel(r.Context())
	var servers sync.WaitGroup
	for range 2 {
		servers.Go(func() { r.Deliver(ctx, to) })
	}
	stop = func() { cancel(); servers.Wait() }
	r.Cleanup(stop)
	return stop
}

func (r *rig) expect(d *reader, want ...string) {
	r.Helper()
	var told []string
	sandboxtest.Eventually(r.T, "the events come", func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		told = slices.Sorted(slices.Values(d.told))
		return len(told) >= len(want)
	})
	if !slices.Equal(told, slices.Sorted(slices.Values(want))) {
		r.Fatalf("it was told of %q, want %q", told, want)
	}
}

func TestEachCallOfEveryScopeComesOnceThoughSomeLandLate(t *testing.T) {
	r, d := start(t), new(reader)
	r.subscribe(Subscriber{Name: "ledger", Handle: d.handle})
	var want []string
	var late *storage.Tx
	r.commit(func(tx *storage.Tx) {
		late = &storage.Tx{Now: tx.Now}
		for i := range batch + 50 {
			want = append(want, fmt.Sprint("call-", i))
			settle(tx, contracts.Namespace{Tenant: fmt.Sprint("tenant-", i%3), Scope: "default"}, want[i])
			if i == 10 {
				settle(late, contracts.Namespace{Tenant: "tenant-0", Scope: "default"}, "late")
			}
		}
	})
	r.expect(d, want...)

	// What usage schedules again for a damaged total has been told already.
	feed.Schedule(late, acme, feed.Entry{Adds: contracts.UsageTotal{CPUMS: 5}}, late.Now)
	feed.Schedule(late, acme, feed.Entry{Adds: contracts.UsageTotal{CPUMS: 7}, BelongsAt: late.Now}, late.Now)
	r.check(late.Commit(t.Context(), r.Store))
	want = append(want, "late", "usage.corrected 7")
	r.expect(d, want...)

	// A damaged cursor reads it all again, from spans into which an entry has landed since.
	again := new(reader)
	r.commit(func(tx *storage.Tx) { storage.Table[int](cursors).New(everywhere, "damaged", 1).Put(tx) })
	r.subscribe(Subscriber{Name: "damaged", Handle: again.handle})
	r.expect(again, want...)
}

func TestAHandlerThatFailsPanicsOrHangsIsRetried(t *testing.T) {
	r := start(t)
	var readers []*reader
	for name, fail := range map[string]func() error{
		"fails":  func() error { return errors.New("no") },
		"panics": func() error { panic("no") },
		"hangs":  func() error { <-t.Context().Done(); return nil },
	} {
		d := &reader{failures: []func() error{fail}}
		readers = append(readers, d)
		r.subscribe(Subscriber{Name: name, Handle: d.handle, Timeout: 100 * time.Millisecond})
	}
	r.release(1)
	for _, d := range readers {
		r.expect(d, "release 1")
	}
}

func TestANewNameStartsAtThePresentAndAKnownOneWhereItStopped(t *testing.T) {
	r, old, recent := start(t), new(reader), new(reader)
	r.commit(func(tx *storage.Tx) {
		tx.Now = tx.Now.Add(-time.Hour)
		StageRelease(tx, acme, contracts.Release{Number: 0})
	})
	stop := r.subscribe(Subscriber{Name: "old", Handle: old.handle})
	r.release(1)
	r.expect(old, "release 1")
	stop()

	r.subscribe(Subscriber{Name: "recent", Handle: recent.handle})
	r.commit(func(tx *storage.Tx) { // a damaged entry holds up no other
		row := storage.Table[int](entries).New(everywhere, "damaged", 1)
		counter, err := counters.Get(t.Context(), r.Store, everywhere, "")
		r.check(err)
		row.Rank = rankOf(counter.Version, 0)
		counter.Put(tx)
		row.Put(tx)
	})
	r.release(2)
	r.expect(recent, "release 2")
	r.subscribe(Subscriber{Name: "old", Handle: old.handle})
	r.expect(old, "release 1", "release 2")
}

func TestSubscribersNeedDistinctNamesAndHandlers(t *testing.T) {
	good := Subscriber{Name: "good", Handle: new(reader).handle}
	for _, bad := range []Subscriber{good, {Name: "idle"}, {Name: "a/b", Handle: good.Handle}} {
		if check([]Subscriber{good, bad}) == nil {
			t.Errorf("%q was taken", bad.Name)
		}
	}
}

func TestAFallbacksReasonIsNotStored(t *testing.T) {
	r := start(t)
	r.commit(func(tx *storage.Tx) {
		StageRelease(tx, acme, contracts.Release{Fallback: contracts.Fallback{To: 1, Reason: "planted"}})
	})
	rows, err := entries.Salvage(t.Context(), r.Store, storage.Query{Limit: 1})
	r.check(err)
	if got := rows[0].Value.Event.Release.Fallback; got != (contracts.Fallback{To: 1}) {
		t.Errorf("the index has %+v", got)
	}
}

func TestADamagedWatermarkDelaysCallsAndLosesNone(t *testing.T) {
	r, d := start(t), new(reader)
	r.subscribe(Subscriber{Name: "ledger", Handle: d.handle})
	r.commit(func(tx *storage.Tx) { settle(tx, acme, "one") })
	r.expect(d, "one")

	damaged := Service{Store: withoutWatermark{r.Store}, Log: r.Log}
	if events, last, err := damaged.read(t.Context(), cursor{}); err == nil {
		t.Errorf("the cursor would move to %q, with %d events", last, len(events))
	}
}

// withoutWatermark shows the feed as it is until its publisher has replaced a damaged watermark.
type withoutWatermark struct{ storage.Store }

func (s withoutWatermark) Get(ctx context.Context, key storage.Key) (storage.Record, error) {
	if key.Kind == "feed_watermark" {
		return storage.Record{}, storage.ErrNotFound
	}
	return s.Store.Get(ctx, key)
}
