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
const readColumns = `r.version, CASE WHEN octet_length(r.value) <= 65536 THEN r.value END, r.rank, r.due`

// readOneStatement is for a batch of one, and spares the server the arrays.
const readOneStatement = `SELECT 1, ` + readColumns + `
	FROM records r WHERE (r.kind, r.tenant, r.scope, r.id) = ($1, $2, $3, $4)`

// In readBatchStatement, the subqueries hide the batch's size, so that it is
// planned once, and the limit keeps that plan to the index.
const readBatchStatement = `SELECT k.n, ` + readColumns + `
	FROM unnest((SELECT $1::text[]), (SELECT $2::text[]), (SELECT $3::text[]), (SELECT $4::text[])) WITH ORDINALITY AS k(kind, tenant, scope, id, n),
	LATERAL (SELECT * FROM records r WHERE (r.kind, r.tenant, r.scope, r.id) = (k.kind, k.tenant, k.scope, k.id) LIMIT 1) r`

// Get implements storage.Store.
func (s *Store) Get(ctx context.Context, key storage.Key) (storage.Record, error) {
	// The server would refuse a key that is not text, and with it the whole batch. A chunk is too large for one.
	text := key.Kind + key.Tenant + key.Scope + key.ID
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) || key.Kind == storage.BlobChunks {
		return s.reader.Get(ctx, key)
	}
	record, err := s.reads.do(ctx, key)
	if err == nil && record.Value == nil {
		return s.reader.Get(ctx, key)
	}
	return record, err
}

// Scan implements storage.Store.
func (s *Store) Scan(ctx context.Context, q storage.Query) ([]storage.Record, error) {
	return sqlstore.Scan(ctx, s.db, q)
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
		return b.store.readOne.QueryContext(ctx, key.Kind, key.Tenant, key.Scope, key.ID)
	}
	keys := newKeyArrays(len(b.keys))
	for _, key := range b.keys {
		keys.add(key)
	}
	return b.store.readBatch.QueryContext(ctx, keys.kinds, keys.tenants, keys.scopes, keys.ids)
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
		if err := rows.Scan(&n, &found.Version, &found.Value, &found.Rank, &found.Due); err != nil {
			return err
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
