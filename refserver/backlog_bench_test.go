package refserver_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

// heldStore can keep the feed from finding its entries, and leaves compaction to the benchmark.
type heldStore struct {
	storage.Walker
	held atomic.Bool
}

func (s *heldStore) Scan(ctx context.Context, q storage.Query) ([]storage.Record, error) {
	if q.Index == storage.ByDue && q.Kind == string(feed.Entries) && s.held.Load() {
		return nil, nil
	}
	return s.Walker.Scan(ctx, q)
}

// BenchmarkBacklog measures the two jobs that see every call, and that more workers do not make faster.
func BenchmarkBacklog(b *testing.B) {
	ctx, url := b.Context(), postgrestest.URL(b)
	store, db := rig.Must(postgres.Open(ctx, url)), sqlx.MustOpen("postgres", url)
	b.Cleanup(func() { store.Close(); db.Close() })
	held := &heldStore{Walker: store}
	c := startEcho(b, refserver.Config{Store: held}).Platform.Client(access.Operator("host"))
	rate := func(unit string, work func()) {
		start := time.Now()
		work()
		b.ReportMetric(float64(*checkCalls)/time.Since(start).Seconds(), unit)
	}
	for b.Loop() {
		held.held.Store(true)
		makeCalls(b, c, *checkCalls)
		held.held.Store(false)
		rate("feed-calls/s", func() {
			const due = `SELECT EXISTS (SELECT FROM recent_records WHERE kind IN ('usage_entry', 'feed_cursor') AND due IS NOT NULL)`
			rig.Must(wait.Poll(ctx, time.Hour, 100*time.Millisecond, func() (left, done bool, err error) {
				err = db.Get(&left, due)
				return left, !left, err
			}))
		})
		rate("compacted-calls/s", func() { rig.Must(store.Compact(ctx)) })
	}
}
