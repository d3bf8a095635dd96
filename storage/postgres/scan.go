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

// historyOfKeyspace is the view stored_records for one row k of keyspaces, but with its gaps: rows that lack
// a record of that kind, and have version 0. Through the view, PostgreSQL would not read the index in order.
const historyOfKeyspace = `(
	SELECT id, coalesce(CASE k.kind WHEN 'input' THEN input_version WHEN 'result' THEN result_version ELSE version END, 0) AS version,
		rank, NULL::bigint AS due, coalesce(CASE k.kind WHEN 'input' THEN input WHEN 'result' THEN result ELSE value END, '') AS value,
		k.kind NOT IN ('input', 'result') AS packed
	FROM history WHERE keyspace = k.keyspace) h`

// Any number of calls in a row may lack an input or a result. A statement that skipped them all could outlast its
// deadline each time. So gaps count towards its limit, and the next statement goes on from the last of them.
func isGap(row sqlstore.SizedRow) bool { return row.Version == 0 }

// Scan implements storage.Store.
func (s *Store) Scan(ctx context.Context, q storage.Query) ([]storage.Record, error) {
	records := []storage.Record{}
	for {
		statement, args := scanStatement(q)
		rows, err := s.selectRows(ctx, s.db.Rebind(statement), args...)
		if err != nil {
			return nil, err
		}
		gaps := 0
		for _, row := range rows {
			if isGap(row) {
				gaps++
			} else {
				records = append(records, row.Record())
			}
		}
		if gaps == 0 || len(rows) < q.Limit || rows[len(rows)-1].ID == "" {
			return records, nil
		}
		q.After, q.Limit = rows[len(rows)-1].ID, gaps
	}
}

func scanStatement(q storage.Query) (statement string, args []any) {
	recent, args := sqlstore.ScanOf("recent_records", q)
	selection, r := `SELECT *, false AS packed FROM (`+recent+`) r`, sqlstore.RangeOf(q)
	var wanted string
	switch {
	case q.Index != storage.ByDue && slices.Contains(historyKinds, q.Kind):
		wanted = `version > 0` // each gap is a recent record, so there are few
	case q.Index == storage.ByID && slices.Contains(payloadKinds, q.Kind):
		// Only one gap in a hundred is returned, or a small limit would take a statement for every few gaps.
		wanted = `(version > 0 OR id > '' AND hashtext(id) % 100 = 0)`
	default:
		return `SELECT ` + rowColumns + ` FROM (` + selection + `) r ORDER BY ` + r.Order, args
	}
	return `SELECT ` + rowColumns + ` FROM (` + selection + ` UNION ALL
			SELECT kind, tenant, scope, h.* FROM keyspaces k, LATERAL (
				SELECT * FROM ` + historyOfKeyspace + ` WHERE ` + wanted + ` AND ` + r.Where + ` ORDER BY ` + r.Order + ` LIMIT ?
			) h WHERE kind = ? AND tenant = ? AND scope = ?
		) r ORDER BY ` + r.Order + `, version DESC LIMIT ?`,
		append(append(args, r.Args...), q.Limit, q.Kind, q.Tenant, q.Scope, q.Limit)
}

// walkStatement reads the keyspaces in order, each in order, until it has a page. A record comes before its gap.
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
			WHERE id >= coalesce(seen, '') COLLATE "C" AND id IS DISTINCT FROM seen ORDER BY id LIMIT $6
		) h LIMIT $6)
	) r ORDER BY kind, tenant, scope, id, version DESC LIMIT $6`

// Walk implements storage.Walker.
func (s *Store) Walk(ctx context.Context, after storage.Key) ([]storage.Record, error) {
	for {
		rows, err := s.selectRows(
			ctx,
			walkStatement,
			after.Kind,
			after.Tenant,
			after.Scope,
			after.ID,
			sqlstore.SmallValue,
			sqlstore.WalkRecords,
		)
		if err != nil || len(rows) == 0 {
			return nil, err
		}
		after = rows[len(rows)-1].Record().Key
		if rows = slices.DeleteFunc(rows, isGap); len(rows) > 0 {
			return sqlstore.WalkPage(ctx, s, rows)
		}
	}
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
