package storage_test

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

const numbers storage.Table[int] = "number"

var anywhere contracts.Namespace

func newStore(t *testing.T) storage.Store {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "q.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}

func put[T any](t *testing.T, store storage.Store, row storage.Row[T]) {
	t.Helper()
	if err := storage.Transact(t.Context(), store, func(tx *storage.Tx) error { row.Put(tx); return nil }); err != nil {
		t.Fatal(err)
	}
}

func TestTransactRunsAgainAfterAConflict(t *testing.T) {
	store := newStore(t)
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() {
			err := storage.Transact(t.Context(), store, func(tx *storage.Tx) error {
				row, err := numbers.Get(t.Context(), store, anywhere, "n")
				row.Value++
				row.Put(tx)
				return err
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if row, err := numbers.Get(t.Context(), store, anywhere, "n"); err != nil || row.Value != 20 {
		t.Errorf("counted to %d, %v; want 20", row.Value, err)
	}
}

func TestLoadVerifiesContent(t *testing.T) {
	const inputs storage.Table[json.RawMessage] = "input"
	const original = `{"z":3.0,"a":9007199254740993}`
	store := newStore(t)
	want, _ := digest.JSON([]byte(original))
	put(t, store, inputs.New(anywhere, "whole", json.RawMessage(original)))
	put(t, store, inputs.New(anywhere, "damaged", json.RawMessage(`{"z":3.0,"a":9007199254740992}`)))

	if got, err := inputs.Load(t.Context(), store, anywhere, "whole", want); err != nil || string(got) != original {
		t.Errorf("Load = %s, %v", got, err)
	}
	for _, id := range []string{"damaged", "missing"} {
		if _, err := inputs.Load(t.Context(), store, anywhere, id, want); !errors.Is(err, storage.ErrCorrupt) {
			t.Errorf("Load of %s content = %v, want ErrCorrupt", id, err)
		}
	}
}

func TestPagesCoverEveryRowOnce(t *testing.T) {
	store := newStore(t)
	for n := range 4 {
		put(t, store, numbers.New(anywhere, "tool/"+strconv.Itoa(n), n))
	}
	var pages [][]int
	for request := (contracts.PageRequest{Limit: 2}); ; {
		page, err := numbers.Page(t.Context(), store, storage.Query{Prefix: "tool/", Reverse: true}, request)
		if err != nil {
			t.Fatal(err)
		}
		pages = append(pages, page.Items)
		if request.Cursor = page.Next; page.Next == "" {
			break
		}
	}
	if !slices.EqualFunc(pages, [][]int{{3, 2}, {1, 0}}, slices.Equal) {
		t.Errorf("pages = %v", pages)
	}
}
