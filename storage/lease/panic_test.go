package lease_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

func TestAJobThatPanicsStopsNoOther(t *testing.T) {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "q.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	const table storage.Table[*int] = "job"
	err = storage.Transact(t.Context(), store, func(tx *storage.Tx) error {
		malformed, whole := table.New(contracts.Namespace{}, "a", nil), table.New(contracts.Namespace{}, "b", new(7))
		malformed.Due, whole.Due = tx.Now.Add(-time.Hour), tx.Now
		malformed.Put(tx)
		whole.Put(tx)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	done := 0
	lease.Runner[*int]{
		Store: store, Table: table, Term: time.Minute, Parallel: 1, Log: slog.New(slog.DiscardHandler),
		Work: func(_ context.Context, job *lease.Lease[*int]) error {
			done = *job.Row.Value
			stop()
			return nil
		},
	}.Run(ctx)
	if done != 7 {
		t.Errorf("the whole job gave %d", done)
	}
}
