// Package sqlstore holds what the SQL back ends share: reading the records
// table, and migrating.
package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"time"
	"unicode"

	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/storage"
)

const selectRecords = `SELECT kind, tenant, scope, id, version, value, rank, due FROM records WHERE kind = ? `

// Row is a record as the table holds it.
type Row struct {
	Kind, Tenant, Scope, ID string
	Version                 int64
	Value                   []byte
	Rank                    sql.NullString
	Due                     sql.NullInt64
}

// Record converts it.
func (r Row) Record() storage.Record {
	record := storage.Record{
		Key:     storage.Key{Kind: r.Kind, Tenant: r.Tenant, Scope: r.Scope, ID: r.ID},
		Version: r.Version, Value: r.Value, Rank: r.Rank.String,
	}
	if r.Due.Valid {
		record.Due = time.UnixMicro(r.Due.Int64).UTC()
	}
	return record
}

// Columns returns a record's value, rank and due time as the table holds them.
func Columns(r storage.Record) (value []byte, rank sql.NullString, due sql.NullInt64) {
	if r.Value == nil {
		r.Value = []byte{}
	}
	rank = sql.NullString{String: r.Rank, Valid: r.Rank != ""}
	return r.Value, rank, sql.NullInt64{Int64: r.Due.UnixMicro(), Valid: !r.Due.IsZero()}
}

// Reader holds the statement that reads a record, which is too frequent to be planned each time.
type Reader struct{ *sql.Stmt }

// NewReader prepares that statement.
func NewReader(ctx context.Context, db *sqlx.DB) (*Reader, error) {
	const query = `SELECT version, value, rank, due FROM records WHERE kind = ? AND tenant = ? AND scope = ? AND id = ?`
	statement, err := db.PrepareContext(ctx, db.Rebind(query))
	return &Reader{statement}, err
}

// Get implements storage.Store.Get.
func (r *Reader) Get(ctx context.Context, key storage.Key) (storage.Record, error) {
	found := Row{Kind: key.Kind, Tenant: key.Tenant, Scope: key.Scope, ID: key.ID}
	err := r.QueryRowContext(ctx, key.Kind, key.Tenant, key.Scope, key.ID).Scan(
		&found.Version, &found.Value, &found.Rank, &found.Due,
	)
	if errors.Is(err, sql.ErrNoRows) {
		return storage.Record{}, storage.ErrNotFound
	}
	return found.Record(), err
}

// Scan implements storage.Store.Scan.
func Scan(ctx context.Context, db *sqlx.DB, q storage.Query) ([]storage.Record, error) {
	clauses, args := selection(q)
	query := db.Rebind(selectRecords + clauses + ` LIMIT ?`)
	var rows []Row
	if err := db.SelectContext(ctx, &rows, query, append(args, q.Limit)...); err != nil {
		return nil, err
	}
	records := make([]storage.Record, len(rows))
	for i, r := range rows {
		records[i] = r.Record()
	}
	return records, nil
}

func selection(q storage.Query) (clauses string, args []any) {
	if q.Index == storage.ByDue {
		return `AND due <= ? ORDER BY due`, []any{q.Kind, q.DueBy.UnixMicro()}
	}
	column := "id"
	if q.Index == storage.ByRank {
		column = "rank"
	}
	// A prefix and a cursor make one range, which the index can serve.
	low, high, order := q.Prefix, q.Prefix+string(unicode.MaxRune), ""
	from := ` >= ?`
	switch {
	case q.Reverse:
		order = ` DESC`
		if q.After != "" {
			high = min(high, q.After)
		}
	case q.After != "" && q.After >= low:
		low, from = q.After, ` > ?`
	}
	return `AND tenant = ? AND scope = ? AND ` + column + from + ` AND ` + column + ` < ? ORDER BY ` + column + order,
		[]any{q.Kind, q.Tenant, q.Scope, low, high}
}
