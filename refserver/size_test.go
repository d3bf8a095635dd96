package refserver_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jmoiron/sqlx"
	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

var sizeCalls = flag.Int("size-calls", 600, "how many calls TestASmallCallTakesLittleRoom makes")

// The calls have UUIDs, and are of several tools. One scope or one tool alone would fill its indexes' pages better.
func TestASmallCallTakesLittleRoom(t *testing.T) {
	ctx, url := t.Context(), postgrestest.URL(t)
	store, db := rig.Must(postgres.Open(ctx, url)), sqlx.MustOpen("postgres", url)
	t.Cleanup(func() { store.Close(); db.Close() })
	s := startEcho(t, refserver.Config{Store: store})
	tools := []string{"convert_currency", "look_up_order", "parse_address"}
	for _, tool := range tools {
		qilbeetest.Ship(t, s.Client, tool, "echo", `{"input": {}, "expected": {}}`)
	}
	// Its calls sort last, so that no other's entries are at the end of an index.
	shipEcho(t, s.Connect(t, s.Token, "last"))
	makeLast := func() {
		c := s.Connect(t, s.Token, "last")
		for i := range 60 {
			rig.Must(c.Call(ctx, fmt.Sprint(i), contracts.CallRequest{Tool: "f", Input: []byte(`{}`)}))
		}
	}
	measure := func() (history, all int) {
		const waiting = `SELECT EXISTS (SELECT FROM recent_records WHERE kind IN ('invocation', 'input', 'result', 'usage_entry', 'call_index')
			OR kind = 'feed_cursor' AND due IS NOT NULL)`
		if rig.Must(wait.Poll(ctx, 5*time.Minute, 50*time.Millisecond, func() (left, done bool, err error) {
			err = db.Get(&left, waiting)
			return left, !left, err
		})) {
			t.Fatal("calls were left among the recent records")
		}
		const sizes = `SELECT pg_relation_size('history') + pg_indexes_size('history'), pg_total_relation_size('history') +
			pg_total_relation_size('recent_records') + pg_total_relation_size('commit_tokens')`
		rig.Must(0, db.QueryRow(sizes).Scan(&history, &all))
		return history, all
	}
	call := func(calls int) {
		var group errgroup.Group
		// A small run makes one call at a time. An entry that lands late is stored twice, and load must not decide that.
		group.SetLimit(min(1+calls/2000, 32))
		for n := range calls {
			group.Go(func() error {
				input := fmt.Appendf(nil, `{"order":%d}`, n)
				_, err := s.Client.Call(ctx, uuid.NewString(), contracts.CallRequest{Tool: tools[n%3], Input: input})
				return err
			})
		}
		rig.Must(0, group.Wait())
	}
	call(3)
	measure()
	makeLast()
	historyBefore, allBefore := measure()
	call(*sizeCalls)
	history, all := measure()
	each := (history - historyBefore) / *sizeCalls
	withRecent := (all - allBefore) / *sizeCalls
	t.Logf("a call takes %d bytes of the history, and %d with the room of recent records and tokens", each, withRecent)
	if each > 1500 {
		t.Errorf("a call takes %d bytes", each)
	}
}
