package integrity

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"

	"github.com/qilbee-tools/platform/storage"
)

var traceSeed = maphash.MakeSeed()

// tracedStore is the store as one exam sees it: read-only, and with a trace of the versions that were read.
type tracedStore struct {
	storage.Store
	// atHand is the group of the examined record, which need not be read again.
	atHand []heldRecord
	trace  maphash.Hash
	// failure is the first read that failed, which says nothing of any record.
	failure error
	// tombstoneOf is the tenant of the last tombstone that was read, if any.
	tombstoneOf string
}

// heldRecord is a record, with its value once its own exam has decoded that.
type heldRecord struct {
	storage.Record
	decoded any
}

func newTracedStore(store storage.Store, examined storage.Record, atHand []heldRecord) *tracedStore {
	w := &tracedStore{Store: store, atHand: atHand}
	w.trace.SetSeed(traceSeed)
	w.saw(examined.Key, examined)
	return w
}

func (w *tracedStore) saw(key storage.Key, record storage.Record) {
	maphash.WriteComparable(&w.trace, storage.Guard{Key: key, Version: record.Version})
	if record.IsTombstone() {
		w.tombstoneOf = key.Tenant
	}
}

// held returns nil for a record that is not at hand.
func (w *tracedStore) held(key storage.Key) *heldRecord {
	for i := range w.atHand {
		if w.atHand[i].Key == key {
			return &w.atHand[i]
		}
	}
	return nil
}

func (w *tracedStore) Get(ctx context.Context, key storage.Key) (storage.Record, error) {
	if held := w.held(key); held != nil {
		w.saw(key, held.Record)
		return held.Record, nil
	}
	record, err := w.Store.Get(ctx, key)
	w.saw(key, record)
	if !errors.Is(err, storage.ErrNotFound) {
		w.failure = cmp.Or(w.failure, err)
	}
	return record, err
}

func (w *tracedStore) Scan(ctx context.Context, q storage.Query) ([]storage.Record, error) {
	records, err := w.Store.Scan(ctx, q)
	for _, record := range records {
		w.saw(record.Key, record)
	}
	w.failure = cmp.Or(w.failure, err)
	return records, err
}

func (w *tracedStore) Commit(context.Context, storage.Change) error {
	w.failure = errors.New("a check must not write")
	return w.failure
}
