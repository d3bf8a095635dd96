package postgres

import (
	"bytes"
	"context"
	"database/sql"
	"strings"
	"unicode/utf8"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/internal/sqlstore"
)

const maxBatchReads = 128

// readColumns leaves out a large value, which would hold up other reads.
const readColumns = `r.version, CASE WHEN octet_length(r.value) <= 65536 THEN r.value END, r.rank, r.due, r.packed`

// With its limit, byKey does not look in the history for a record that is recent.
const byKey = ` FROM stored_records r WHERE (r.kind, r.tenant, r.scope, r.id) = ($1, $2, $3, $4) LIMIT 1`

// readOneStatement is for a batch of one, and spares the server the arrays.
const readOneStatement = `SELECT 1, ` + readColumns + byKey

const readBatchStatement = `SELECT k.n, ` + readColumns + `
	FROM unnest($1::text[], $2::text[], $3::text[], $4::text[]) WITH ORDINALITY AS k(kind, tenant, scope, id, n),
	LATERAL (SELECT * FROM stored_records r WHERE (r.kind, r.tenant, r.scope, r.id) = (k.kind, k.tenant, k.scope, k.id) LIMIT 1) r`

// Get implements storage.Store.
func (s *Store) Get(ctx context.Context, key storage.Key) (storage.Record, error) {
	// The server would refuse a key that is not text, and with it the whole batch. A chunk is too large for one.
	text := key.Kind + key.Tenant + key.Scope + key.ID
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) || key.Kind == storage.BlobChunks {
		return s.getAlone(ctx, key)
	}
	record, err := s.reads.do(ctx, key)
	if err == nil && record.Value == nil {
		return s.getAlone(ctx, key)
	}
	return record, err
}

func (s *Store) getAlone(ctx context.Context, key storage.Key) (storage.Record, error) {
	rows, err := s.selectRows(ctx, `SELECT `+rowColumns+byKey, key.Kind, key.Tenant, key.Scope, key.ID)
	switch {
	case err != nil:
		return storage.Record{}, err
	case len(rows) == 0:
		return storage.Record{}, storage.ErrNotFound
	}
	return rows[0].Record(), nil
}

type pendingRead = pending[storage.Key, storage.Record]

// reads is a batch, which asks for each key once. All of its readers came before it was sent, so none gets a stale record.
type reads struct {
	store   *Store
	keys    []storage.Key
	readers map[storage.Key][]*pendingRead
}

func (b *reads) add(p *pendingRead) bool {
	if b.readers[p.request] == nil {
		if len(b.keys) == maxBatchReads {
			return false
		}
		b.keys = append(b.keys, p.request)
	}
	b.readers[p.request] = append(b.readers[p.request], p)
	return true
}

func (b *reads) send() {
	err := b.fetch(context.Background()) // the socket has its own deadlines
	for _, readers := range b.readers {
		for _, p := range readers {
			if err == nil && p.reply.Version == 0 {
				p.outcome <- storage.ErrNotFound
			} else {
				p.outcome <- err
			}
		}
	}
}

func (b *reads) query(ctx context.Context) (*sql.Rows, error) {
	if key := b.keys[0]; len(b.keys) == 1 {
		return b.store.query(ctx, readOneStatement, key.Kind, key.Tenant, key.Scope, key.ID)
	}
	keys := newKeyArrays(len(b.keys))
	for _, key := range b.keys {
		keys.add(key)
	}
	return b.store.query(ctx, readBatchStatement, keys.kinds, keys.tenants, keys.scopes, keys.ids)
}

func (b *reads) fetch(ctx context.Context) error {
	rows, err := b.query(ctx)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var n int
		var found sqlstore.Row
		var packed bool
		if err := rows.Scan(&n, &found.Version, &found.Value, &found.Rank, &found.Due, &packed); err != nil {
			return err
		}
		if key := b.keys[n-1]; packed && found.Value != nil {
			found.Value = b.store.dictionary.Unpack(nameOf(key.Tenant, key.Scope, key.ID), found.Value)
		}
		for i, p := range b.readers[b.keys[n-1]] {
			if i > 0 {
				found.Value = bytes.Clone(found.Value) // each reader owns what it gets
			}
			p.reply = found.Record()
			p.reply.Key = p.request
		}
	}
	return rows.Err()
}
