package usage

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// countingStore counts the rows that scans return.
type countingStore struct {
	storage.Store
	rows int
}

func (s *countingStore) Scan(ctx context.Context, q storage.Query) ([]storage.Record, error) {
	records, err := s.Store.Scan(ctx, q)
	s.rows += len(records)
	return records, err
}

type rig struct {
	*testing.T
	Service
	store *countingStore
	in    contracts.Namespace
	start time.Time
	calls []contracts.CallSummary
}

func newRig(t *testing.T) *rig {
	db := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "q.db")))
	t.Cleanup(func() { db.Close() })
	r := &rig{T: t, store: &countingStore{Store: db}, in: contracts.Namespace{Tenant: "t", Scope: "s"}}
	r.Gate, r.start = access.Gate{Store: r.store}, time.Now().Add(-48*time.Hour).Truncate(time.Second).UTC()
	r.commit(func(tx *storage.Tx) {
		storage.Table[string]("feed_watermark").New(contracts.Namespace{}, "", storage.Rank(time.Now())).Put(tx)
	})
	return r
}

func (r *rig) commit(stage func(*storage.Tx)) {
	tx := &storage.Tx{}
	stage(tx)
	must(0, tx.Commit(r.Context(), r.store))
}

func (r *rig) at(second int) time.Time { return r.start.Add(time.Duration(second) * time.Second) }

// settle stores a call's entry, and returns its position.
func (r *rig) settle(tx *storage.Tx, at time.Time, call contracts.CallSummary) string {
	call.ID, call.SettledAt = fmt.Sprint(len(r.calls)), at
	r.calls = append(r.calls, call)
	prefix, position := feed.ListPrefix(false), storage.Rank(at)
	row := feed.Entries.New(r.in, prefix+position, feed.Entry{Call: &call})
	row.Rank = prefix + call.Tool + "/" + position
	row.Put(tx)
	return position
}

// index runs the consumer once, and reports whether it has more to do.
func (r *rig) index(items ...feed.Item) (more bool) {
	r.commit(func(tx *storage.Tx) {
		err := r.Index(r.Context(), tx, r.in, items)
		if more = errors.Is(err, feed.ErrUnfinished); !more {
			must(0, err)
		}
	})
	return more
}

func (r *rig) indexAll() {
	for more := true; more; {
		more = r.index()
	}
}

// expectListed compares all the pages of a list with a pass over every call.
func (r *rig) expectListed(f contracts.CallFilter, limit int) {
	r.Helper()
	want := slices.DeleteFunc(slices.Clone(r.calls), func(c contracts.CallSummary) bool {
		return !matches(f, c) || (f.Tool != "" && f.Tool != c.Tool) || c.SettledAt.Before(f.Since) ||
			(!f.Until.IsZero() && !c.SettledAt.Before(f.Until))
	})
	slices.SortFunc(want, func(a, b contracts.CallSummary) int { return b.SettledAt.Compare(a.SettledAt) })
	got := must(contracts.AllPages(func(page contracts.PageRequest) (contracts.Page[contracts.CallSummary], error) {
		page.Limit = limit
		return r.list(r.Context(), r.in, f, page)
	}))
	if !slices.EqualFunc(got, want, func(a, b contracts.CallSummary) bool { return a.ID == b.ID }) {
		r.Fatalf("%+v in pages of %d lists %d calls, and not the %d that match", f, limit, len(got), len(want))
	}
}

func TestAListIsTheSameWhateverTheStateOfTheIndex(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	skewed := func(choices ...string) string { return choices[min(int(random.ExpFloat64()*0.7), len(choices)-1)] }
	draw := func() contracts.CallSummary {
		return contracts.CallSummary{
			Tool: skewed("a", "ab", "c"), Caller: skewed("ann", "b/ob", "cy", "di"), Release: new(1),
			State: contracts.State(skewed("succeeded", "failed", "cancelled")), Draft: random.IntN(4) == 0,
		}
	}
	const total = 3*blockSize + 40
	r.commit(func(tx *storage.Tx) {
		for i := range total {
			r.settle(tx, r.at(i), draw())
		}
	})
	compare := func() {
		for range 40 {
			var f contracts.CallFilter
			for _, narrow := range []func(){
				func() { f.Tool = draw().Tool }, func() { f.Caller = draw().Caller }, func() { f.State = draw().State },
				func() { f.Released = true },
				func() { f.Since = r.at(random.IntN(total / 2)) }, func() { f.Until = r.at(random.IntN(total)) },
			} {
				if random.IntN(2) == 0 {
					narrow()
				}
			}
			r.expectListed(f, 1+random.IntN(120))
		}
	}
	compare()
	r.index()
	compare()
	r.indexAll()
	compare()

	var late []feed.Item
	r.commit(func(tx *storage.Tx) {
		for i := -1; i < total; i += blockSize / 8 { // some land between two blocks
			call := draw()
			position := r.settle(tx, r.at(i).Add(time.Millisecond), call)
			late = append(late, feed.Item{Entry: feed.Entry{Call: &call, CopyOf: position}})
		}
	})
	r.index(late...)
	compare()

	var damage storage.Change
	query := storage.Query{Kind: string(postings), Tenant: r.in.Tenant, Scope: r.in.Scope, Limit: 1000}
	for _, record := range must(r.store.Scan(t.Context(), query)) {
		if record.Value = []byte("{"); random.IntN(3) == 0 {
			damage.Writes = append(damage.Writes, record)
		}
	}
	must(0, r.store.Commit(t.Context(), damage))
	r.index(late...)
	compare()
}

func TestOldAndRareCallsAreOnTheFirstPage(t *testing.T) {
	const successes = 70 * blockSize
	r := newRig(t)
	usual := contracts.CallSummary{Tool: "a", Caller: "ann", State: contracts.StateSucceeded, Release: new(1)}
	failed, rare := usual, usual
	failed.State, rare.Caller = contracts.StateFailed, "bob"
	r.commit(func(tx *storage.Tx) {
		for i, call := range append([]contracts.CallSummary{failed, rare}, slices.Repeat([]contracts.CallSummary{usual}, successes)...) {
			r.settle(tx, r.at(i), call)
		}
	})
	r.expectListed(contracts.CallFilter{State: failed.State}, 10) // over several pages, with no index yet
	r.indexAll()
	for _, f := range []contracts.CallFilter{
		{State: failed.State}, {State: failed.State, Tool: "a", Caller: "ann", Released: true}, {Caller: "bob"},
		{Caller: "ann", Until: r.at(1)},
	} {
		r.store.rows = 0
		page := must(r.list(t.Context(), r.in, f, contracts.PageRequest{}))
		if len(page.Items) != 1 || page.Next != "" || r.store.rows > 120 { // a page of the newest, and a few
			t.Errorf("%+v gave %+v, from %d rows", f, page, r.store.rows)
		}
	}
	r.expectListed(contracts.CallFilter{Caller: "ann", Tool: "other"}, 10)
	r.expectListed(contracts.CallFilter{Caller: "ann"}, 1000)

	query := storage.Query{Kind: string(postings), Tenant: r.in.Tenant, Scope: r.in.Scope, Limit: successes}
	if rows := len(must(r.store.Scan(t.Context(), query))); rows > successes/50 {
		t.Errorf("%d calls took %d rows", successes, rows)
	}
}
