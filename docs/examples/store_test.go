package examples_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/storagetest"
)

// memory is a whole Store but for two things that a real one needs: a disk, and indexes.
type memory struct {
	mu      sync.Mutex
	records map[storage.Key]storage.Record
	tokens  map[string]bool
}

func newMemory() *memory {
	return &memory{records: map[storage.Key]storage.Record{}, tokens: map[string]bool{}}
}

func (m *memory) Now(context.Context) (time.Time, error) { return time.Now().UTC(), nil }

func (m *memory) Get(_ context.Context, key storage.Key) (storage.Record, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	record, ok := m.records[key]
	if !ok {
		return record, storage.ErrNotFound
	}
	record.Value = bytes.Clone(record.Value)
	return record, nil
}

func (m *memory) Commit(_ context.Context, change storage.Change) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tokens[change.Token] {
		return nil
	}
	for _, guard := range change.Guards {
		if m.records[guard.Key].Version != guard.Version {
			return storage.ErrConflict
		}
	}
	for _, record := range change.Writes {
		if m.records[record.Key].Version != record.Version {
			return storage.ErrConflict
		}
	}
	for _, record := range change.Writes {
		record.Version++
		record.Value, record.Due = bytes.Clone(record.Value), record.Due.Truncate(time.Microsecond)
		m.records[record.Key] = record
	}
	m.tokens[change.Token] = change.Token != ""
	return nil
}

func (m *memory) Scan(_ context.Context, q storage.Query) (found []storage.Record, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, record := range m.records {
		if record.Kind == q.Kind && selects(q, record) {
			record.Value = bytes.Clone(record.Value)
			found = append(found, record)
		}
	}
	slices.SortFunc(found, func(a, b storage.Record) int {
		if q.Index == storage.ByDue {
			return a.Due.Compare(b.Due)
		}
		return compare(q, place(q, a), place(q, b))
	})
	return found[:min(len(found), q.Limit)], nil
}

func selects(q storage.Query, record storage.Record) bool {
	if q.Index == storage.ByDue {
		return !record.Due.IsZero() && !record.Due.After(q.DueBy)
	}
	at := place(q, record)
	return record.Tenant == q.Tenant && record.Scope == q.Scope && (q.Index == storage.ByID || at != "") &&
		strings.HasPrefix(at, q.Prefix) && (q.After == "" || compare(q, at, q.After) > 0)
}

func place(q storage.Query, record storage.Record) string {
	if q.Index == storage.ByRank {
		return record.Rank
	}
	return record.ID
}

func compare(q storage.Query, a, b string) int {
	if q.Reverse {
		return strings.Compare(b, a)
	}
	return strings.Compare(a, b)
}

func TestTheStorePassesTheSuite(t *testing.T) {
	storagetest.Store(t, func(*testing.T) func() storage.Store {
		database := newMemory()
		return func() storage.Store { return database }
	})
}

// A commit names the versions that it replaces. Its token makes a repeat safe, after a reply was lost.
func Example_store() {
	ctx, store := context.Background(), newMemory()
	create := []storage.Record{{Key: storage.Key{Kind: "note", ID: "first"}, Value: []byte("hello")}}
	for _, token := range []string{"mine", "mine", "a rival's"} {
		fmt.Println(token, store.Commit(ctx, storage.Change{Token: token, Writes: create}))
	}
	// Output:
	// mine <nil>
	// mine <nil>
	// a rival's version conflict
}
