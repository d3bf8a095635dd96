package sqlstore

import (
	"context"

	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/storage"
)

const (
	walkRecords = 500
	// A value over smallValue is read by itself, and a page ends once those add up to walkBytes.
	smallValue = 16 << 10
	walkBytes  = 8 << 20
)

// Walk implements storage.Walker.Walk.
func (r *Reader) Walk(ctx context.Context, db *sqlx.DB, after storage.Key) ([]storage.Record, error) {
	var rows []struct {
		Row
		Size int
	}
	err := db.SelectContext(ctx, &rows, db.Rebind(`
		SELECT kind, tenant, scope, id, version, rank, due, length(value) AS size, CASE WHEN length(value) <= ? THEN value END AS value
		FROM records WHERE (kind, tenant, scope, id) > (?, ?, ?, ?) ORDER BY kind, tenant, scope, id LIMIT ?`),
		smallValue, after.Kind, after.Tenant, after.Scope, after.ID, walkRecords)
	var records []storage.Record
	for large := 0; err == nil && len(records) < len(rows) && large < walkBytes; {
		row := rows[len(records)]
		record := row.Record()
		if row.Size > smallValue {
			record, err = r.Get(ctx, record.Key)
			large += row.Size
		}
		records = append(records, record)
	}
	return records, err
}
