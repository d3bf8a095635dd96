package postgres

import (
	"context"
	"slices"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/internal/sqlstore"
)

// A scan or a walk reads both tables in one statement, so that it meets once a record that moves meanwhile.

// rowColumns are what selectRows reads.
const rowColumns = `kind, tenant, scope, id, version, rank, due, value, packed, length(value)`

// historyOfKeyspace is the view stored_records for one row k of keyspaces.
// Through the view, PostgreSQL would sort a keyspace's records instead of reading its index in order.
const historyOfKeyspace = `(
	SELECT id, CASE k.kind WHEN 'input' THEN input_version WHEN 'result' THEN result_version ELSE version END AS version,
		rank, NULL::bigint AS due, CASE k.kind WHEN 'input' THEN input WHEN 'result' THEN result ELSE value END AS value,
		k.kind NOT IN ('input', 'result') AS packed
	FROM history WHERE keyspace = k.keyspace) h`

// Scan implements storage.Store.
func (s *Store) Scan(ctx context.Context, q storage.Query) ([]storage.Record, error) {
	recent, args := sqlstore.ScanOf("recent_records", q)
	selection, r := `SELECT *, false AS packed FROM (`+recent+`) r`, sqlstore.RangeOf(q)
	if q.Index != storage.ByDue && (slices.Contains(historyKinds, q.Kind) || slices.Contains(payloadKinds, q.Kind)) {
		selection += ` UNION ALL
			SELECT kind, tenant, scope, h.* FROM keyspaces k, LATERAL (
				SELECT * FROM ` + historyOfKeyspace + ` WHERE version IS NOT NULL AND ` + r.Where + ` ORDER BY ` + r.Order + ` LIMIT ?
			) h WHERE kind = ? AND tenant = ? AND scope = ?`
		args = append(append(args, r.Args...), q.Limit, q.Kind, q.Tenant, q.Scope)
	}
	statement := `SELECT ` + rowColumns + ` FROM (` + selection + `) r ORDER BY ` + r.Order + ` LIMIT ?`
	rows, err := s.selectRows(ctx, s.db.Rebind(statement), append(args, q.Limit)...)
	records := make([]storage.Record, len(rows))
	for i, row := range rows {
		records[i] = row.Record()
	}
	return records, err
}

// walkStatement reads the keyspaces in order, each in order, until it has a page.
const walkStatement = `
	SELECT kind, tenant, scope, id, version, rank, due, CASE WHEN length(value) <= $5 THEN value END, packed, length(value)
	FROM (
		(SELECT kind, tenant, scope, id, version, rank, due, value, false AS packed FROM recent_records
		WHERE (kind, tenant, scope, id) > ($1, $2, $3, $4) ORDER BY kind, tenant, scope, id LIMIT $6)
		UNION ALL
		(SELECT kind, tenant, scope, h.* FROM (
			SELECT *, CASE WHEN (kind, tenant, scope) = ($1, $2, $3) THEN $4 END AS seen FROM keyspaces
			WHERE (kind, tenant, scope) >= ($1, $2, $3) ORDER BY kind, tenant, scope OFFSET 0
		) k, LATERAL (
			SELECT * FROM ` + historyOfKeyspace + `
			WHERE version IS NOT NULL AND id >= coalesce(seen, '') COLLATE "C" AND id IS DISTINCT FROM seen ORDER BY id LIMIT $6
		) h LIMIT $6)
	) r ORDER BY kind, tenant, scope, id LIMIT $6`

// Walk implements storage.Walker.
func (s *Store) Walk(ctx context.Context, after storage.Key) ([]storage.Record, error) {
	rows, err := s.selectRows(
		ctx, walkStatement, after.Kind, after.Tenant, after.Scope, after.ID, sqlstore.SmallValue, sqlstore.WalkRecords,
	)
	if err != nil {
		return nil, err
	}
	return sqlstore.WalkPage(ctx, s, rows)
}

// selectRows runs a statement that has rowColumns, and unpacks its values.
func (s *Store) selectRows(ctx context.Context, statement string, args ...any) ([]sqlstore.SizedRow, error) {
	rows, err := s.query(ctx, statement, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var found []sqlstore.SizedRow
	for rows.Next() {
		var r sqlstore.SizedRow
		var packed bool
		err := rows.Scan(&r.Kind, &r.Tenant, &r.Scope, &r.ID, &r.Version, &r.Rank, &r.Due, &r.Value, &packed, &r.Size)
		if err != nil {
			return nil, err
		}
		if packed {
			r.Value = s.dictionary.Unpack(nameOf(r.Tenant, r.Scope, r.ID), r.Value)
		}
		found = append(found, r)
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return found, nil
}
