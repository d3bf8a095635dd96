package storage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// Table is a kind of record whose values are T, stored as JSON.
type Table[T any] string

// Row is a decoded Record.
type Row[T any] struct {
	Key     Key
	Version int64
	Value   T
	Rank    string
	Due     time.Time
	// Deleted is whether it is a Tombstone, and so has no Value.
	Deleted bool
}

// Exists reports whether the row was read from the store.
func (r Row[T]) Exists() bool { return r.Version > 0 }

// Put stages the row, to be written if its record is still at r.Version.
func (r Row[T]) Put(tx *Tx) {
	value, err := strictjson.Marshal(r.Value)
	r.stage(tx, value, err)
}

// PutChecked is Put for a value whose every json.RawMessage is known to be valid. It stores a large one as it is.
// It returns the bytes that it staged, which the caller must not change.
func (r Row[T]) PutChecked(tx *Tx) []byte {
	parts, err := strictjson.MarshalParts(r.Value)
	value := parts.Bytes()
	r.stage(tx, value, err)
	return value
}

func (r Row[T]) stage(tx *Tx, value []byte, err error) {
	if err != nil {
		tx.err = errors.Join(tx.err, fmt.Errorf("encode %s %q: %w", r.Key.Kind, r.Key.ID, err))
		return
	}
	tx.change.Writes = append(tx.change.Writes, Record{r.Key, r.Version, value, r.Rank, r.Due})
}

// Guard makes the change depend on the record still being at r.Version.
func (r Row[T]) Guard(tx *Tx) {
	tx.change.Guards = append(tx.change.Guards, Guard{r.Key, r.Version})
}

// New returns a row that can be written only if its key is free.
func (t Table[T]) New(in contracts.Namespace, id string, value T) Row[T] {
	return Row[T]{Key: Key{string(t), in.Tenant, in.Scope, id}, Value: value}
}

// Get reads a row. An absent one is not an error: it is empty, does not Exist,
// and can be filled in and Put.
func (t Table[T]) Get(ctx context.Context, store Store, in contracts.Namespace, id string) (Row[T], error) {
	row, err := t.read(ctx, store, in, id)
	if err != nil {
		return Row[T]{}, err
	}
	return row, nil
}

// read is Get, but a row that does not decode keeps its key and version.
func (t Table[T]) read(ctx context.Context, store Store, in contracts.Namespace, id string) (Row[T], error) {
	key := Key{string(t), in.Tenant, in.Scope, id}
	record, err := store.Get(ctx, key)
	if errors.Is(err, ErrNotFound) {
		return Row[T]{Key: key}, nil
	}
	if err != nil {
		return Row[T]{}, fmt.Errorf("%w: read %s %q: %w", ErrUnavailable, t, id, err)
	}
	return t.Decode(store, record)
}

// Find is Get for a row that a caller has named. An absent or deleted one is a contracts.NotFound refusal.
func (t Table[T]) Find(ctx context.Context, store Store, in contracts.Namespace, id string) (Row[T], error) {
	row, err := t.Get(ctx, store, in, id)
	if err == nil && (!row.Exists() || row.Deleted) {
		err = contracts.NotFound.Errorf("there is no %s %q", t, id)
	}
	return row, err
}

// Keep stages content that is named by its digest, unless it is stored already.
func (t Table[T]) Keep(ctx context.Context, store Store, tx *Tx, in contracts.Namespace, id string, content T) error {
	row, err := t.Get(ctx, store, in, id)
	if err == nil && !row.Exists() {
		row.Value = content
		row.Put(tx)
	}
	return err
}

// Blank stages the zero value over a row, which is how a payload is erased, even a damaged one.
func (t Table[T]) Blank(ctx context.Context, store Store, tx *Tx, in contracts.Namespace, id string) error {
	row, err := t.SalvageOne(ctx, store, in, id)
	row.Value = *new(T)
	row.Put(tx)
	tx.Scrub()
	return err
}

// Load reads content that another record names by digest, and verifies it (S4).
func (t Table[T]) Load(
	ctx context.Context, store Store, in contracts.Namespace, id string, want digest.Digest,
) (T, error) {
	row, err := t.Get(ctx, store, in, id)
	if err != nil {
		return row.Value, err
	}
	if row.Deleted {
		return row.Value, contracts.NotFound.Errorf("%s %q was deleted with its tenant", t, id)
	}
	return row.Value, VerifyRemains(ctx, store, row.Key, row.Value, want)
}

// Verify returns ErrCorrupt unless content read from under key has the digest want.
func Verify(key Key, content any, want digest.Digest) error {
	if got, err := digest.Of(content); err != nil || got != want {
		return &DamageError{key, fmt.Errorf("it does not have the digest %s", want)}
	}
	return nil
}

// Scan reads the rows that q selects, and fails if one does not decode. It fills in q.Kind.
func (t Table[T]) Scan(ctx context.Context, store Store, q Query) ([]Row[T], error) {
	records, err := t.records(ctx, store, q)
	if err != nil {
		return nil, err
	}
	rows := make([]Row[T], len(records))
	for i, record := range records {
		if rows[i], err = t.Decode(store, record); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// Salvaged is a row that has no Value if Damage is set.
type Salvaged[T any] struct {
	Row[T]
	Damage error
}

// Salvage is Scan for work that must get past a record which does not decode.
func (t Table[T]) Salvage(ctx context.Context, store Store, q Query) ([]Salvaged[T], error) {
	records, err := t.records(ctx, store, q)
	rows := make([]Salvaged[T], len(records))
	for i, record := range records {
		rows[i].Row, rows[i].Damage = t.Decode(store, record)
	}
	return rows, err
}

// SalvageOne is Get for a record that its reader can do without. A damaged one is empty, and Put replaces it.
func (t Table[T]) SalvageOne(ctx context.Context, store Store, in contracts.Namespace, id string) (Salvaged[T], error) {
	row, err := t.read(ctx, store, in, id)
	if errors.Is(err, ErrCorrupt) {
		return Salvaged[T]{Row: row, Damage: err}, nil
	}
	return Salvaged[T]{Row: row}, err
}

// Due reads up to limit rows that are due by a time. It reads past those that do
// not decode, which stay due for ever, and would otherwise hold up all behind them.
func (t Table[T]) Due(ctx context.Context, store Store, by time.Time, limit int) ([]Row[T], error) {
	for reach := limit; ; reach *= 2 {
		rows, err := t.Salvage(ctx, store, Query{Index: ByDue, DueBy: by, Limit: reach})
		if intact := Undamaged(rows); len(intact) >= limit || len(rows) < reach {
			return intact[:min(len(intact), limit)], err
		}
	}
}

// Undamaged returns the rows that are not damaged.
func Undamaged[T any](rows []Salvaged[T]) (intact []Row[T]) {
	for _, row := range rows {
		if row.Damage == nil {
			intact = append(intact, row.Row)
		}
	}
	return intact
}

func (t Table[T]) records(ctx context.Context, store Store, q Query) ([]Record, error) {
	q.Kind = string(t)
	records, err := store.Scan(ctx, q)
	if err != nil {
		return nil, fmt.Errorf("%w: scan %s: %w", ErrUnavailable, t, err)
	}
	return records, nil
}

// Decode returns the row of a record that was read from a store.
func (Table[T]) Decode(store Store, record Record) (Row[T], error) {
	row := Row[T]{Key: record.Key, Version: record.Version, Rank: record.Rank, Due: record.Due}
	if record.IsTombstone() {
		row.Deleted = true
		return row, nil
	}
	if err := strictjson.Unmarshal(record.Value, &row.Value); err != nil {
		row.Value = *new(T)
		return row, ReportDamage(store, &DamageError{record.Key, err})
	}
	return row, nil
}
