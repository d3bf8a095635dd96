package postgres

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/lib/pq"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/internal/sqlstore"
)

// Commit implements storage.Store.
//
// When a connection dies, database/sql silently sends the statement again,
// even if the first one committed. The token makes that repeat succeed without
// writing. A change with no token must not be repeated, since it would
// conflict with itself, so it is sent on one connection.
func (s *Store) Commit(ctx context.Context, change storage.Change) error {
	var committed bool
	var err error
	if change.Token != "" {
		err = s.commit.GetContext(ctx, &committed, s.arguments(change)...)
	} else {
		err = s.commitOnce(ctx, &committed, s.arguments(change))
	}
	if err == nil && !committed {
		return storage.ErrConflict
	}
	return err
}

func (s *Store) commitOnce(ctx context.Context, committed *bool, arguments []any) error {
	conn, err := s.db.Connx(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.GetContext(ctx, committed, commitStatement, arguments...)
}

const commitStatement = `SELECT commit_change($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`

// arguments lays a change out as the arrays that commit_change takes.
func (s *Store) arguments(change storage.Change) []any {
	var (
		kinds, tenants, scopes, ids = pq.StringArray{}, pq.StringArray{}, pq.StringArray{}, pq.StringArray{}
		versions                    = pq.Int64Array{}
		ranks                       = []sql.NullString{}
		dues                        = []sql.NullInt64{}
		contents                    = pq.ByteaArray{}
		written                     = map[int64]bool{}
	)
	expect := func(key storage.Key, version int64, write bool) {
		kinds, tenants = append(kinds, key.Kind), append(tenants, key.Tenant)
		scopes, ids = append(scopes, key.Scope), append(ids, key.ID)
		versions = append(versions, version)
		lock := lockID(s.schema, key)
		written[lock] = written[lock] || write
	}
	for _, record := range change.Writes {
		expect(record.Key, record.Version, true)
		value, rank, due := sqlstore.Columns(record)
		contents, ranks, dues = append(contents, value), append(ranks, rank), append(dues, due)
	}
	for _, guard := range change.Guards {
		expect(guard.Key, guard.Version, false)
	}

	locks := append(pq.Int64Array{}, slices.Sorted(maps.Keys(written))...)
	exclusive := make(pq.BoolArray, len(locks))
	for i, lock := range locks {
		exclusive[i] = written[lock]
	}
	return []any{change.Token, locks, exclusive, kinds, tenants, scopes, ids, versions, pq.Array(ranks), pq.Array(dues), contents}
}

func lockID(schema string, key storage.Key) int64 {
	sum := sha256.Sum256([]byte(strings.Join([]string{schema, key.Kind, key.Tenant, key.Scope, key.ID}, "\x00")))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}
