package integrity_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// Each commit leaves a left and a right equal.
const (
	lefts  storage.Table[int]    = "left"
	rights storage.Table[int]    = "right"
	texts  storage.Table[string] = "text"
)

var (
	here  = contracts.Namespace{Tenant: "t", Scope: "s"}
	kinds = []integrity.Kind{
		integrity.Of(lefts, func(e integrity.Exam, left int) {
			e.Want(left == integrity.Read(e, rights, e.ID), "it is not its right")
		}),
		integrity.Of(rights, nil), integrity.Of(texts, nil),
	}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newStore(t *testing.T) storage.Walker {
	store := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "q.db")))
	t.Cleanup(func() { store.Close() })
	return store
}

func add(t *testing.T, store storage.Store, toLeft, toRight int) {
	must(0, storage.Transact(t.Context(), store, func(tx *storage.Tx) error {
		for table, more := range map[storage.Table[int]]int{lefts: toLeft, rights: toRight} {
			row := must(table.Get(t.Context(), store, here, "pair"))
			row.Value += more
			row.Put(tx)
		}
		return nil
	}))
}

// meddled runs something before each read of a right.
type meddled struct {
	storage.Walker
	before func() error
}

func (m meddled) Get(ctx context.Context, key storage.Key) (storage.Record, error) {
	if key.Kind == string(rights) {
		if err := m.before(); err != nil {
			return storage.Record{}, err
		}
	}
	return m.Walker.Get(ctx, key)
}

func TestCommitsInTheMidstOfAnExamRaiseNoAlarmAndHideNone(t *testing.T) {
	for damaged := range 2 {
		store, commits := newStore(t), 5
		add(t, store, 100*damaged, 0)
		summary, err := integrity.Check(t.Context(), meddled{store, func() error {
			if commits--; commits >= 0 {
				add(t, store, 1, 1)
			}
			return nil
		}}, kinds, func(integrity.Damage) {})
		if err != nil || summary.Count != (integrity.Count{Records: 2, Damaged: damaged}) {
			t.Errorf("with %d damaged: %+v, %v", damaged, summary, err)
		}
	}
}

func TestAFailedReadIsNotDamage(t *testing.T) {
	store, away := newStore(t), errors.New("the database is away")
	add(t, store, 1, 1)
	_, err := integrity.Check(
		t.Context(), meddled{store, func() error { return away }}, kinds, func(d integrity.Damage) { t.Error(d) },
	)
	if !errors.Is(err, away) {
		t.Errorf("got %v", err)
	}
}

func TestAWalkTakesEachRecordOnceInPagesOfBoundedSize(t *testing.T) {
	const records, large = 1200, 20
	for name, open := range map[string]func(*testing.T) storage.Walker{
		"sqlite": newStore,
		"postgres": func(t *testing.T) storage.Walker {
			store := must(postgres.Open(t.Context(), postgrestest.URL(t)))
			t.Cleanup(func() { store.Close() })
			return store
		},
	} {
		t.Run(name, func(t *testing.T) {
			store, tx := open(t), new(storage.Tx)
			for i := range records {
				row := texts.New(
					contracts.Namespace{Tenant: fmt.Sprint(i % 2), Scope: fmt.Sprint(i % 3)}, fmt.Sprintf("%04d", i),
					"",
				)
				if i%6 == 0 && i < 6*large {
					row.Value = strings.Repeat("x", 1<<20)
				}
				row.Put(tx)
			}
			must(0, tx.Commit(t.Context(), store))
			if first := must(store.Walk(t.Context(), storage.Key{})); len(first) >= large {
				t.Errorf("one page has all %d large values", large)
			}
			summary := must(integrity.Check(t.Context(), store, kinds, func(d integrity.Damage) { t.Error(d) }))
			if summary.Kinds["text"].Records != records {
				t.Errorf("got %+v", summary)
			}
		})
	}
}
