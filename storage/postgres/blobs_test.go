package postgres_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
	"github.com/qilbee-tools/platform/storage/storagetest"
)

func TestBlobs(t *testing.T) {
	storagetest.Blobs(t, func(t *testing.T) func() storage.Blobs {
		address := postgrestest.URL(t)
		return func() storage.Blobs { return storage.StoreBlobs(open(t, address)) }
	})
}

func TestBlobsAreNotDocumentsAndLeaveNoBytes(t *testing.T) {
	address, content := postgrestest.URL(t), strings.Repeat("planted\x00\xff", 300_000)
	blobs, db := storage.StoreBlobs(open(t, address)), connect(t, address)
	count := func(query string) (n int) {
		if err := db.GetContext(t.Context(), &n, query); err != nil {
			t.Error(err)
		}
		return n
	}
	const holders = `SELECT count(*) FROM records WHERE position('planted' IN value) > 0`
	if err := blobs.Put(t.Context(), "a", int64(len(content)), strings.NewReader(content)); err != nil {
		t.Fatal(err)
	}
	if count(holders) == 0 || count(`SELECT count(body) FROM documents`) != 0 {
		t.Error("want the blob in records, and not in documents")
	}
	if err := blobs.Delete(t.Context(), "a"); err != nil || count(holders) != 0 {
		t.Errorf("Delete = %v, and %d records have its bytes", err, count(holders))
	}
}

func TestStalledBlobsHoldUpNoOtherCommit(t *testing.T) {
	address := postgrestest.URL(t)
	store, db := open(t, address), connect(t, address)
	// An insert waits for an open transaction that has inserted the same key.
	holder := db.MustBegin()
	var puts sync.WaitGroup
	defer puts.Wait()
	defer holder.Rollback()
	var pid int
	if err := holder.GetContext(t.Context(), &pid, `SELECT pg_backend_pid()`); err != nil {
		t.Fatal(err)
	}
	for stalled := range 2 {
		name := fmt.Sprint(stalled)
		holder.MustExec(
			`INSERT INTO recent_records VALUES ($1, '', '', $2, 1, NULL, NULL, '')`,
			storage.BlobChunks,
			name,
		)
		puts.Go(func() { _ = storage.StoreBlobs(store).Put(t.Context(), name, 1, strings.NewReader("x")) })
		for waiting := 0; waiting <= stalled; {
			const query = `SELECT count(*) FROM pg_stat_activity WHERE $1 = ANY (pg_blocking_pids(pid))`
			if err := db.GetContext(t.Context(), &waiting, query, pid); err != nil {
				t.Fatal(err)
			}
		}
	}
	// Shorter than the sockets' own timeout, which would free a sender.
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
	defer cancel()
	if err := store.Commit(ctx, create("call", "{}")); err != nil {
		t.Error(err)
	}
}
