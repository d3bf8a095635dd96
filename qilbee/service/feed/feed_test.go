package feed

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// seen has, for each scope, the calls that the consumer has committed.
const seen storage.Table[[]string] = "seen"

var scopes = []contracts.Namespace{{Tenant: "a", Scope: "s"}, {Tenant: "b", Scope: "s"}}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type rig struct {
	*testing.T
	Feed
	now time.Time
}

func onBothDatabases(t *testing.T, test func(*rig)) {
	t.Run("sqlite", func(t *testing.T) {
		store := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "q.db")))
		defer store.Close()
		test(newRig(t, store))
	})
	t.Run("postgres", func(t *testing.T) {
		store := must(postgres.Open(t.Context(), postgrestest.URL(t)))
		defer store.Close()
		test(newRig(t, store))
	})
}

func newRig(t *testing.T, store storage.Store) *rig {
	record := func(ctx context.Context, tx *storage.Tx, in contracts.Namespace, items []Item) error {
		row, err := seen.Get(ctx, store, in, "")
		row.Value = append(row.Value, callsOf(items)...)
		row.Put(tx)
		return err
	}
	feed := Feed{store, map[string]Consumer{"test": record}, slog.New(slog.NewTextHandler(t.Output(), nil))}
	return &rig{t, feed, must(store.Now(t.Context())).Add(-time.Hour)}
}

func callsOf(items []Item) (ids []string) {
	for _, item := range items {
		if item.Call != nil {
			ids = append(ids, item.Call.ID)
		}
	}
	return ids
}

// begin starts a change a second after the one before.
func (r *rig) begin() *storage.Tx {
	r.now = r.now.Add(time.Second)
	return &storage.Tx{Now: r.now}
}

// settle stages a call's entry, and returns what commits it.
func (r *rig) settle(in contracts.Namespace, id string, hidden bool) func() {
	tx := r.begin()
	Schedule(tx, in, Entry{Adds: contracts.UsageTotal{Hidden: hidden}, Call: &contracts.CallSummary{ID: id}}, tx.Now)
	return func() { must(0, tx.Commit(r.Context(), r.Store)) }
}

func (r *rig) step(step func(context.Context, *storage.Tx) (bool, error)) {
	for more := true; more; {
		tx := r.begin()
		more = must(step(r.Context(), tx))
		must(0, tx.Commit(r.Context(), r.Store))
	}
}

func (r *rig) consumed(in contracts.Namespace) []string {
	return must(seen.Get(r.Context(), r.Store, in, "")).Value
}

func (r *rig) expect(what string, got []string, want ...string) {
	r.Helper()
	if !slices.Equal(got, want) {
		r.Errorf("%s got %q, want %q", what, got, want)
	}
}

func TestACursorDoesNotSkipACommitThatLandsLate(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		r.step(r.publish)
		commitSlow := r.settle(scopes[0], "slow", false)
		r.settle(scopes[0], "quick", false)()
		r.expect("before publishing, a reader", callsOf(must(Read(r.Context(), r.Store, scopes[0], "", 10))))
		r.step(r.publish)
		r.step(r.consume)
		first := must(Read(r.Context(), r.Store, scopes[0], "", 10))
		r.expect("a reader", callsOf(first), "quick")

		commitSlow()
		r.step(r.publish)
		r.step(r.consume)
		r.expect("the reader", callsOf(must(Read(r.Context(), r.Store, scopes[0], first[0].Position, 10))), "slow")
		r.expect("a new reader", callsOf(must(Read(r.Context(), r.Store, scopes[0], "", 10))), "quick", "slow")
		r.expect("the consumer", r.consumed(scopes[0]), "quick", "slow")
	})
}

func TestEveryCursorMeetsEachEntryOnceWhateverTheOrderOfCommits(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		random := rand.New(rand.NewPCG(2027, 1))
		var pending []func()
		want, read := map[contracts.Namespace][]string{}, map[contracts.Namespace][]string{}
		positions := map[contracts.Namespace]string{}
		readSome := func(in contracts.Namespace, limit int) {
			for _, item := range must(Read(r.Context(), r.Store, in, positions[in], limit)) {
				read[in], positions[in] = append(read[in], callsOf([]Item{item})...), item.Position
			}
		}
		for i := range 600 {
			switch in, choice := scopes[random.IntN(2)], random.IntN(10); {
			case choice < 4:
				id := fmt.Sprintf("%03d", i)
				want[in], pending = append(want[in], id), append(pending, r.settle(in, id, random.IntN(3) == 0))
			case choice < 7 && len(pending) > 0:
				at := random.IntN(len(pending))
				pending[at]()
				pending = slices.Delete(pending, at, at+1)
			case choice == 7:
				r.step(r.publish)
			case choice == 8:
				r.step(r.consume)
			default:
				readSome(in, 1+random.IntN(8))
			}
		}
		for _, commit := range pending {
			commit()
		}
		r.step(r.publish)
		r.step(r.consume)
		for _, in := range scopes {
			readSome(in, 1000)
			r.expect("the reader", slices.Sorted(slices.Values(read[in])), want[in]...)
			r.expect("the consumer", r.consumed(in), read[in]...)
		}
	})
}

func TestSeveralServersCountEachEntryOnce(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		ctx, stop := context.WithCancel(r.Context())
		var servers sync.WaitGroup
		defer servers.Wait()
		defer stop()
		tx, want := r.begin(), make([]string, 5*batch)
		for i := range want {
			want[i] = fmt.Sprintf("%03d", i)
			Schedule(tx, scopes[0], Entry{Call: &contracts.CallSummary{ID: want[i]}}, tx.Now)
		}
		must(0, tx.Commit(ctx, r.Store))
		for range 3 {
			servers.Go(func() { r.Feed.Run(ctx) })
		}
		got := must(wait.Poll(ctx, time.Minute, 10*time.Millisecond, func() ([]string, bool, error) {
			got := r.consumed(scopes[0])
			return got, len(got) >= len(want), nil
		}))
		r.expect("the consumer", slices.Sorted(slices.Values(got)), want...)
	})
}

func TestEntriesOfAVersionWithNoFeedAreReadButNotPublishedAgain(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		tx := r.begin()
		Schedule(tx, scopes[0], Entry{Call: &contracts.CallSummary{ID: "counted"}}, time.Time{})
		must(0, tx.Commit(r.Context(), r.Store))
		r.settle(scopes[0], "uncounted", false)()
		r.step(r.publish)
		r.step(r.consume)
		r.expect("a reader", callsOf(must(Read(r.Context(), r.Store, scopes[0], "", 10))), "counted", "uncounted")
		r.expect("the consumer", r.consumed(scopes[0]), "uncounted")
	})
}

func TestDamageToTheWatermarkOrACursorRepeatsNothingAndStopsNothing(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		var want []string
		keys := []storage.Key{{}, watermarks.New(everywhere, "", "").Key, cursors.New(scopes[0], "test", "").Key}
		for i, key := range keys {
			if i > 0 {
				record := must(r.Store.Get(r.Context(), key))
				record.Value = []byte("garbage")
				must(0, r.Store.Commit(r.Context(), storage.Change{Writes: []storage.Record{record}}))
			}
			want = append(want, fmt.Sprint(i))
			r.settle(scopes[0], want[i], false)()
			r.step(r.publish)
			r.step(r.consume)
			r.expect("the consumer", r.consumed(scopes[0]), want...)
		}
	})
}
