// Package sqlstore holds what the SQL back ends share: reading the records
// table, and migrating.
package sqlstore

import (
	"database/sql"
	"time"
	"unicode"

	"github.com/qilbee-tools/platform/storage"
)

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

// Range is the run of an index that a query selects, within its kind.
type Range struct {
	// Where has a ? for each of Args.
	Where, Order string
	Args         []any
}

// RangeOf leaves the kind, the tenant and the scope to its caller. ByDue has neither of the last two.
func RangeOf(q storage.Query) Range {
	if q.Index == storage.ByDue {
		return Range{`due <= ?`, `due`, []any{q.DueBy.UnixMicro()}}
	}
	column := "id"
	if q.Index == storage.ByRank {
		column = "rank"
	}
	// A prefix and a cursor make one range, which the index can serve.
	low, high, order := q.Prefix, q.Prefix+string(unicode.MaxRune), column
	from := ` >= ?`
	switch {
	case q.Reverse:
		order += ` DESC`
		if q.After != "" {
			high = min(high, q.After)
		}
	case q.After != "" && q.After >= low:
		low, from = q.After, ` > ?`
	}
	return Range{column + from + ` AND ` + column + ` < ?`, order, []any{low, high}}
}

// ScanOf is the statement that reads what a query selects from a table of records, with a ? for each argument.
func ScanOf(table string, q storage.Query) (statement string, args []any) {
	within, args := `kind = ? AND tenant = ? AND scope = ?`, []any{q.Kind, q.Tenant, q.Scope}
	if q.Index == storage.ByDue {
		within, args = `kind = ?`, args[:1]
	}
	r := RangeOf(q)
	return `SELECT kind, tenant, scope, id, version, rank, due, value FROM ` + table +
		` WHERE ` + within + ` AND ` + r.Where + ` ORDER BY ` + r.Order + ` LIMIT ?`, append(append(args, r.Args...), q.Limit)
}
