package postgres_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

// BenchmarkReserveAndSettle prices the generic Store. It makes the two commits
// of a call through the Store and as two prepared statements on a table made
// for the purpose, in alternation, and reports the ratio of their times.
func BenchmarkReserveAndSettle(b *testing.B) {
	address := postgrestest.URL(b)
	store, db := open(b, address), connect(b, address)
	db.SetMaxOpenConns(16)
	db.SetMaxIdleConns(16)
	db.MustExec(`CREATE TABLE calls (tenant text, scope text, id text, version bigint, due timestamptz,
		receipt bytea, input bytea, result bytea, PRIMARY KEY (tenant, scope, id))`)
	db.MustExec(`CREATE INDEX ON calls (due) WHERE due IS NOT NULL`)
	reserve, errReserve := db.Prepare(
		`INSERT INTO calls VALUES ('t', 's', $1, 1, now(), $2, $3) ON CONFLICT DO NOTHING`,
	)
	settle, errSettle := db.Prepare(`UPDATE calls SET version = 2, due = NULL, receipt = $2, result = $3
		WHERE tenant = 't' AND scope = 's' AND id = $1 AND version = 1`)
	if err := errors.Join(errReserve, errSettle); err != nil {
		b.Fatal(err)
	}
	defer reserve.Close()
	defer settle.Close()

	receipt, payload := bytes.Repeat([]byte("r"), 900), bytes.Repeat([]byte("p"), 100)
	bare := func(ctx context.Context, id string) error {
		_, errReserve := reserve.ExecContext(ctx, id, receipt, payload)
		_, errSettle := settle.ExecContext(ctx, id, receipt, payload)
		return errors.Join(errReserve, errSettle)
	}
	generic := func(ctx context.Context, id string) error {
		key := func(kind string) storage.Key { return storage.Key{Kind: kind, Tenant: "t", Scope: "s", ID: id} }
		return errors.Join(
			storage.Apply(ctx, store, storage.Change{Writes: []storage.Record{
				{Key: key("call"), Value: receipt, Due: time.Now()}, {Key: key("input"), Value: payload},
			}}),
			storage.Apply(ctx, store, storage.Change{Writes: []storage.Record{
				{Key: key("call"), Version: 1, Value: receipt}, {Key: key("result"), Value: payload},
			}}),
		)
	}

	for _, callers := range []int{1, 64} {
		b.Run(fmt.Sprintf("callers=%d", callers), func(b *testing.B) {
			var spent [2]time.Duration
			for b.Loop() {
				for i, call := range []func(context.Context, string) error{bare, generic} {
					start := time.Now()
					var group errgroup.Group
					for range callers {
						group.Go(func() error { return call(b.Context(), storage.NewID()) })
					}
					if err := group.Wait(); err != nil {
						b.Fatal(err)
					}
					spent[i] += time.Since(start)
				}
			}
			b.ReportMetric(float64(spent[1])/float64(spent[0]), "store/bare")
		})
	}
}
