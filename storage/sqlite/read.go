package sqlite

import (
	"context"
	"database/sql"
	"errors"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/internal/sqlstore"
)

const readOneStatement = `
	SELECT version, value, rank, due FROM records WHERE kind = ? AND tenant = ? AND scope = ? AND id = ?`

// Get implements storage.Store.
func (s *Store) Get(ctx context.Context, key storage.Key) (storage.Record, error) {
	found := sqlstore.Row{Kind: key.Kind, Tenant: key.Tenant, Scope: key.Scope, ID: key.ID}
	err := s.readOne.QueryRowContext(ctx, key.Kind, key.Tenant, key.Scope, key.ID).Scan(
		&found.Version, &found.Value, &found.Rank, &found.Due,
	)
	if errors.Is(err, sql.ErrNoRows) {
		return storage.Record{}, storage.ErrNotFound
	}
	return found.Record(), err
}

// Scan implements storage.Store.
func (s *Store) Scan(ctx context.Context, q storage.Query) ([]storage.Record, error) {
	statement, args := sqlstore.ScanOf("records", q)
	var rows []sqlstore.Row
	if err := s.readers.SelectContext(ctx, &rows, statement, args...); err != nil {
		return nil, err
	}
	records := make([]storage.Record, len(rows))
	for i, row := range rows {
		records[i] = row.Record()
	}
	return records, nil
}

// Walk implements storage.Walker.
func (s *Store) Walk(ctx context.Context, after storage.Key) ([]storage.Record, error) {
	var rows []sqlstore.SizedRow
	err := s.readers.SelectContext(ctx, &rows, `
		SELECT kind, tenant, scope, id, version, rank, due, length(value) AS size, CASE WHEN length(value) <= ? THEN value END AS value
		FROM records WHERE (kind, tenant, scope, id) > (?, ?, ?, ?) ORDER BY kind, tenant, scope, id LIMIT ?`,
		sqlstore.SmallValue, after.Kind, after.Tenant, after.Scope, after.ID, sqlstore.WalkRecords)
	if err != nil {
		return nil, err
	}
	return sqlstore.WalkPage(ctx, s, rows)
}
