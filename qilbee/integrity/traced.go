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
	trace maphash.Hash
	// failure is the first read that failed, which says nothing of any record.
	failure error
	// tombstoneOf is the tenant of the last tombstone that was read, if any.
	tombstoneOf string
}

func newTracedStore(store storage.Store, examined storage.Record) *tracedStore {
	w := &tracedStore{Store: store}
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

func (w *tracedStore) Get(ctx context.Context, key storage.Key) (storage.Record, error) {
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
