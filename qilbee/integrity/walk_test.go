package integrity_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/storage"
)

// shortPages ends a walk's pages at uneven places, as large values do, and counts the single reads.
type shortPages struct {
	storage.Walker
	gets *atomic.Int64
}

func (s shortPages) Walk(ctx context.Context, after storage.Key) ([]storage.Record, error) {
	records, err := s.Walker.Walk(ctx, after)
	return records[:min(len(records), 1+len(after.Kind+after.Tenant+after.ID)%7)], err
}

func (s shortPages) Get(ctx context.Context, key storage.Key) (storage.Record, error) {
	s.gets.Add(1)
	return s.Walker.Get(ctx, key)
}

func joined() []integrity.Kind { return append(integrity.Joined(kinds[1], kinds[0]), kinds[2]) }

func TestJoiningKindsChangesNoFinding(t *testing.T) {
	for seed := range uint64(8) {
		store, tx, random := newStore(t), new(storage.Tx), rand.New(rand.NewPCG(seed, 0))
		// Kinds before, between and after the joined ones, which may have no records at all.
		for _, table := range []storage.Table[int]{"a", lefts, "left_", "middle", rights, "z"} {
			share := []float64{0, 0.2, 0.9, 1}[random.IntN(4)]
			for i := range 36 {
				in := contracts.Namespace{Tenant: strings.Repeat("t", i%3), Scope: strings.Repeat("s", i/3%2)}
				if random.Float64() < share {
					table.New(in, strings.Repeat("i", i/6), random.IntN(5)/4).Put(tx)
				}
			}
		}
		must(0, tx.Commit(t.Context(), store))
		findings := func(store storage.Walker, kinds []integrity.Kind) (all []string) {
			summary := must(integrity.Check(t.Context(), store, kinds, func(d integrity.Damage) {
				all = append(all, fmt.Sprintf("%q", d))
			}))
			slices.Sort(all)
			return append(all, fmt.Sprint(summary))
		}
		want := findings(store, kinds)
		for _, walker := range []storage.Walker{store, shortPages{store, new(atomic.Int64)}} {
			if got := findings(walker, joined()); !slices.Equal(got, want) {
				t.Errorf("seed %d: got %v, and not %v", seed, got, want)
			}
		}
	}
}

func TestJoinedKindsNeedNoSingleReads(t *testing.T) {
	store, tx := shortPages{newStore(t), new(atomic.Int64)}, new(storage.Tx)
	for i := range 50 {
		lefts.New(here, fmt.Sprint(i), i).Put(tx)
		rights.New(here, fmt.Sprint(i), i).Put(tx)
	}
	must(0, tx.Commit(t.Context(), store))
	summary := must(integrity.Check(t.Context(), store, joined(), func(d integrity.Damage) { t.Error(d) }))
	if summary.Records != 100 || store.gets.Load() != 0 {
		t.Errorf("%d single reads for %+v", store.gets.Load(), summary)
	}
}

// busy commits before each page of a walk.
type busy struct {
	storage.Walker
	commit func()
}

func (b busy) Walk(ctx context.Context, after storage.Key) ([]storage.Record, error) {
	b.commit()
	return b.Walker.Walk(ctx, after)
}

func TestCommitsBetweenThePagesOfJoinedKindsRaiseNoAlarmAndHideNone(t *testing.T) {
	for damaged := range 2 {
		store := newStore(t)
		add(t, store, 100*damaged, 0)
		walker := busy{store, func() { add(t, store, 1, 1) }}
		summary, err := integrity.Check(t.Context(), walker, joined(), func(integrity.Damage) {})
		if err != nil || summary.Count != (integrity.Count{Records: 2, Damaged: damaged}) {
			t.Errorf("with %d damaged: %+v, %v", damaged, summary, err)
		}
	}
}
