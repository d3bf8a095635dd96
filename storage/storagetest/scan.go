package storagetest

import (
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/storage"
)

func expectScan(t *testing.T, store storage.Store, q storage.Query, want string) {
	t.Helper()
	q.Kind = "thing"
	if q.Index != storage.ByDue {
		q.Tenant, q.Scope = "acme", "default"
	}
	if q.Limit == 0 {
		q.Limit = 100
	}
	records, err := store.Scan(t.Context(), q)
	if err != nil {
		t.Fatal(err)
	}
	ids := make([]string, len(records))
	for i, record := range records {
		ids[i] = record.ID
	}
	if got := strings.Join(ids, " "); got != want {
		t.Errorf("Scan(%+v) = %q, want %q", q, got, want)
	}
}

func scans(t *testing.T, open func() storage.Store) {
	store := open()
	commit(t, store, writes(
		storage.Record{Key: key("a/1"), Rank: "x/3"}, storage.Record{Key: key("a/2"), Rank: "x/1"},
		storage.Record{Key: key("a/é"), Rank: "x/2"}, storage.Record{Key: key("a_"), Rank: "y/1"},
		storage.Record{Key: key("a")}, storage.Record{Key: key("B")},
		storage.Record{Key: storage.Key{Kind: "thing", Tenant: "other", Scope: "default", ID: "a/0"}, Rank: "x/0"},
		storage.Record{Key: storage.Key{Kind: "thing", Tenant: "acme", Scope: "other", ID: "a/0"}, Rank: "x/0"},
		storage.Record{Key: storage.Key{Kind: "other", Tenant: "acme", Scope: "default", ID: "a/0"}, Rank: "x/0"},
	), nil)

	expectScan(t, store, storage.Query{}, "B a a/1 a/2 a/é a_")
	expectScan(t, store, storage.Query{Limit: 2, After: "a"}, "a/1 a/2")
	expectScan(t, store, storage.Query{Limit: 2, Reverse: true}, "a_ a/é")
	expectScan(t, store, storage.Query{Prefix: "a_"}, "a_")
	expectScan(t, store, storage.Query{Prefix: "a/", After: "B"}, "a/1 a/2 a/é")
	expectScan(t, store, storage.Query{Prefix: "a/", After: "a/1"}, "a/2 a/é")
	expectScan(t, store, storage.Query{Prefix: "a/", After: "a/é", Reverse: true}, "a/2 a/1")
	expectScan(t, store, storage.Query{Prefix: "a/", After: "z", Reverse: true}, "a/é a/2 a/1")
	expectScan(t, store, storage.Query{Index: storage.ByRank}, "a/2 a/é a/1 a_")
	expectScan(t, store, storage.Query{Index: storage.ByRank, Prefix: "x/", After: "x/3", Reverse: true}, "a/é a/2")

	commit(t, store, writes(storage.Record{Key: key("a/2"), Version: 1}), nil)
	expectScan(t, store, storage.Query{Index: storage.ByRank}, "a/é a/1 a_")
}

func dueTimes(t *testing.T, open func() storage.Store) {
	store := open()
	now := time.UnixMicro(1_800_000_000_000_000)
	commit(t, store, writes(
		storage.Record{Key: key("now"), Due: now}, storage.Record{Key: key("later"), Due: now.Add(time.Microsecond)},
		storage.Record{Key: key("never")},
		storage.Record{Key: storage.Key{Kind: "thing", Tenant: "other", ID: "overdue"}, Due: now.Add(-time.Hour)},
		storage.Record{Key: storage.Key{Kind: "other", ID: "unrelated"}, Due: now},
	), nil)
	expectScan(t, store, storage.Query{Index: storage.ByDue, DueBy: now}, "overdue now")
	expectScan(t, store, storage.Query{Index: storage.ByDue, DueBy: now, Limit: 1}, "overdue")

	commit(t, store, writes(storage.Record{Key: key("now"), Version: 1}), nil)
	expectScan(t, store, storage.Query{Index: storage.ByDue, DueBy: now.Add(time.Hour)}, "overdue later")
}
