package storage_test

import (
	"errors"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

func TestErasedContentIsToldFromDamagedContent(t *testing.T) {
	const notes storage.Table[string] = "note"
	ctx, in := t.Context(), contracts.Namespace{Tenant: "acme"}
	store, err := sqlite.Open(ctx, t.TempDir()+"/q.db")
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	sum, _ := digest.Of("a b c")
	for _, step := range []struct {
		content string
		redacts bool
		want    error
	}{
		{"a b c", false, nil},
		{"a b", true, nil},
		{"a", true, nil},
		{"x y", false, storage.ErrCorrupt},
		{"x", true, storage.ErrCorrupt},
	} {
		err := storage.Transact(ctx, store, func(tx *storage.Tx) error {
			row, err := notes.Get(ctx, store, in, "n")
			if step.redacts {
				return errors.Join(err, row.Redact(ctx, store, tx, sum, step.content))
			}
			row.Value = step.content
			row.Put(tx)
			return err
		})
		if got, errLoad := notes.Load(ctx, store, in, "n", sum); err != nil || got != step.content ||
			!errors.Is(errLoad, step.want) {
			t.Errorf("%+v: wrote with %v, and loaded %q with %v", step, err, got, errLoad)
		}
	}
}
