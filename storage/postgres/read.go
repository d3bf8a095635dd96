package postgres

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/lib/pq"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/internal/sqlstore"
)

const maxBatchReads = 128

// readStatement leaves out a large value, which would hold up the rest of its batch.
// The subqueries hide the batch's size, so that it is planned once, and the limit keeps that plan to the index.
const readStatement = `
	SELECT k.n, r.version, CASE WHEN octet_length(r.value) <= 65536 THEN r.value END, r.rank, r.due
	FROM unnest((SELECT $1::text[]), (SELECT $2::text[]), (SELECT $3::text[]), (SELECT $4::text[])) WITH ORDINALITY AS k(kind, tenant, scope, id, n),
	LATERAL (SELECT * FROM records r WHERE (r.kind, r.tenant, r.scope, r.id) = (k.kind, k.tenant, k.scope, k.id) LIMIT 1) r`

// Get implements storage.Store.
func (s *Store) Get(ctx context.Context, key storage.Key) (storage.Record, error) {
	// The server would refuse such a key, and with it the whole batch.
	if text := key.Kind + key.Tenant + key.Scope + key.ID; !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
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

type reads struct {
	store   *Store
	members []*pending[storage.Key, storage.Record]
}

func (b *reads) add(p *pending[storage.Key, storage.Record]) bool {
	if len(b.members) == maxBatchReads {
		return false
	}
	b.members = append(b.members, p)
	return true
}

func (b *reads) send() {
	err := b.fetch(context.Background()) // the socket has its own deadlines
	for _, p := range b.members {
		if err == nil && p.reply.Version == 0 {
			p.outcome <- storage.ErrNotFound
		} else {
			p.outcome <- err
		}
	}
}

func (b *reads) fetch(ctx context.Context) error {
	var kinds, tenants, scopes, ids pq.StringArray
	for _, p := range b.members {
		key := p.request
		kinds, tenants = append(kinds, key.Kind), append(tenants, key.Tenant)
		scopes, ids = append(scopes, key.Scope), append(ids, key.ID)
	}
	rows, err := b.store.readBatch.QueryContext(ctx, kinds, tenants, scopes, ids)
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
		p := b.members[n-1]
		p.reply = found.Record()
		p.reply.Key = p.request
	}
	return rows.Err()
}
