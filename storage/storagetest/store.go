// Package storagetest checks a back end against the contracts of package storage.
package storagetest

import (
	"bytes"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/storage"
)

// Database makes an empty database for one test, and returns a function that
// opens a Store on it. That function is called more than once, as it would be
// by several servers.
type Database func(t *testing.T) (open func() storage.Store)

// Store runs every check of the storage.Store contract.
func Store(t *testing.T, database Database) {
	for name, check := range map[string]func(*testing.T, func() storage.Store){
		"RoundTrip":           roundTrip,
		"ConcurrentReads":     concurrentReads,
		"KeysAreDistinct":     keysAreDistinct,
		"VersionsGuardWrites": versionsGuardWrites,
		"AllOrNothing":        allOrNothing,
		"RepeatedToken":       repeatedToken,
		"PrunedTokens":        prunedTokens,
		"Scans":               scans,
		"DueTimes":            dueTimes,
		"Clock":               clock,
		"OneCreatorWins":      oneCreatorWins,
		"NoLostUpdates":       noLostUpdates,
		"NoWriteSkew":         noWriteSkew,
		"ConcurrentRepeats":   concurrentRepeats,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t, database(t))
		})
	}
}

// sameBytes compares a value at once, where cmp would reflect on each byte.
var sameBytes = cmp.Comparer(bytes.Equal)

func key(id string) storage.Key {
	return storage.Key{Kind: "thing", Tenant: "acme", Scope: "default", ID: id}
}

func write(id string, version int64, value string) storage.Record {
	return storage.Record{Key: key(id), Version: version, Value: []byte(value)}
}

func writes(records ...storage.Record) storage.Change { return storage.Change{Writes: records} }

func commit(t *testing.T, store storage.Store, change storage.Change, want error) {
	t.Helper()
	if err := store.Commit(t.Context(), change); !errors.Is(err, want) {
		t.Fatalf("Commit = %v, want %v", err, want)
	}
}

func expect(t *testing.T, store storage.Store, want storage.Record) {
	t.Helper()
	got, err := store.Get(t.Context(), want.Key)
	if want.Version == 0 {
		if !errors.Is(err, storage.ErrNotFound) {
			t.Fatalf("Get(%v) = %v, want ErrNotFound", want.Key, err)
		}
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, sameBytes); diff != "" {
		t.Fatalf("Get(%v) (-want +got):\n%s", want.Key, diff)
	}
}

func roundTrip(t *testing.T, open func() storage.Store) {
	everyByte := make([]byte, 1<<20)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	records := []storage.Record{
		{Key: key("bytes"), Value: everyByte, Rank: "r", Due: time.UnixMicro(1_800_000_000_123_456)},
		write("json", 0, `{"b": 1e100000, "a": "\u0000", "n": 9007199254740993}`),
		write(`quotes'"\{a,b} NULL ?é`, 0, "x"),
		{Key: key("empty")},
	}
	commit(t, open(), writes(records...), nil)
	other := open()
	for _, record := range records {
		record.Version = 1
		expect(t, other, record)
	}
}

// Each reader must get its own record, whatever else is read at the same time.
func concurrentReads(t *testing.T, open func() storage.Store) {
	store := open()
	records := []storage.Record{
		write("large", 0, strings.Repeat("x", 1<<17)),
		write("empty", 0, ""),
		write("a", 0, "one"),
		write("b", 0, "two"),
	}
	commit(t, store, writes(records...), nil)
	var readers sync.WaitGroup
	for i := range 300 {
		want, wantErr := storage.Record{}, storage.ErrNotFound
		asked := key("absent")
		if n := i % (len(records) + 1); n < len(records) {
			want, wantErr, asked = records[n], nil, records[n].Key
			want.Version = 1
		}
		readers.Go(func() {
			got, err := store.Get(t.Context(), asked)
			if !errors.Is(err, wantErr) || !cmp.Equal(want, got, sameBytes) {
				t.Errorf("Get(%v) = %v with %d bytes, %v", asked, got.Key, len(got.Value), err)
			}
		})
	}
	readers.Wait()
}

func keysAreDistinct(t *testing.T, open func() storage.Store) {
	store := open()
	for _, k := range []storage.Key{
		{Kind: "a", Tenant: "b", Scope: "c", ID: "d"},
		{Kind: "x", Tenant: "b", Scope: "c", ID: "d"},
		{Kind: "a", Tenant: "x", Scope: "c", ID: "d"},
		{Kind: "a", Tenant: "b", Scope: "x", ID: "d"},
		{Kind: "a", Tenant: "b", Scope: "c", ID: "D"},
		{Kind: "a", Tenant: "bc", Scope: "", ID: "d"},
	} {
		expect(t, store, storage.Record{Key: k})
		commit(t, store, writes(storage.Record{Key: k}), nil)
	}
}

func versionsGuardWrites(t *testing.T, open func() storage.Store) {
	store := open()
	commit(t, store, writes(write("a", 1, "before it exists")), storage.ErrConflict)
	commit(t, store, writes(write("a", 0, "one")), nil)
	commit(t, store, writes(write("a", 0, "created twice")), storage.ErrConflict)
	commit(t, store, writes(write("a", 1, "two")), nil)
	commit(t, store, writes(write("a", 1, "stale")), storage.ErrConflict)
	expect(t, store, write("a", 2, "two"))
}

func allOrNothing(t *testing.T, open func() storage.Store) {
	store := open()
	commit(t, store, writes(write("held", 0, "one")), nil)
	change := writes(write("new", 0, "x"), write("held", 7, "x"))
	commit(t, store, change, storage.ErrConflict)

	change = writes(write("new", 0, "x"))
	for _, guard := range []storage.Guard{{Key: key("held")}, {Key: key("held"), Version: 2}, {Key: key("absent"), Version: 1}} {
		change.Guards = []storage.Guard{guard}
		commit(t, store, change, storage.ErrConflict)
	}
	expect(t, store, write("new", 0, ""))

	change.Guards = []storage.Guard{{Key: key("held"), Version: 1}, {Key: key("absent")}}
	commit(t, store, change, nil)
	expect(t, store, write("new", 1, "x"))
	expect(t, store, write("held", 1, "one"))
	expect(t, store, write("absent", 0, ""))
}

func repeatedToken(t *testing.T, open func() storage.Store) {
	store := open()
	first := storage.Change{Token: "first", Writes: []storage.Record{write("a", 0, "one")}}
	commit(t, store, first, nil)
	commit(t, store, writes(write("a", 1, "two")), nil)
	commit(t, open(), first, nil)
	expect(t, store, write("a", 2, "two"))

	// The same content from another attempt has lost, however often it asks.
	first.Token = "second"
	commit(t, store, first, storage.ErrConflict)
	commit(t, store, first, storage.ErrConflict)
}

func clock(t *testing.T, open func() storage.Store) {
	first, errFirst := open().Now(t.Context())
	second, errSecond := open().Now(t.Context())
	if err := errors.Join(errFirst, errSecond); err != nil {
		t.Fatal(err)
	}
	if first.IsZero() || second.Before(first) {
		t.Errorf("Now gave %v, then %v", first, second)
	}
}

func prunedTokens(t *testing.T, open func() storage.Store) {
	store, ok := open().(storage.TokenPruner)
	if !ok {
		t.Skip("the store keeps its tokens")
	}
	now, err := store.Now(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	change := storage.Change{Token: storage.NewID(), Writes: []storage.Record{write("a", 0, "one")}}
	commit(t, store, change, nil)
	repeatAfterPruning := func(before time.Time, want error) {
		t.Helper()
		if err := store.ForgetTokens(t.Context(), before); err != nil {
			t.Fatal(err)
		}
		commit(t, store, change, want)
	}
	repeatAfterPruning(now.Add(-time.Minute), nil)
	repeatAfterPruning(now.Add(time.Hour), storage.ErrConflict)
	expect(t, store, write("a", 1, "one"))
}
