package offboard_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/service/developmentlist"
	"github.com/qilbee-tools/platform/qilbee/service/meter"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// crashing commits nothing from when its server is about to blank a secret's record.
type crashing struct {
	storage.Walker
	crashed atomic.Bool
}

func (s *crashing) Commit(ctx context.Context, change storage.Change) error {
	if slices.ContainsFunc(
		change.Writes,
		func(r storage.Record) bool { return r.Kind == "secret" && r.IsTombstone() },
	) {
		s.crashed.Store(true)
	}
	if s.crashed.Load() {
		return storage.ErrUnavailable
	}
	return s.Walker.Commit(ctx, change)
}

// later has a clock that is past the crashed server's leases.
type later struct{ storage.Walker }

func (s later) Now(ctx context.Context) (time.Time, error) {
	now, err := s.Walker.Now(ctx)
	return now.Add(time.Minute), err
}

func TestAnotherServerFinishesADeletionAfterACrash(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	db := must(sqlite.Open(ctx, t.TempDir()+"/q.db"))
	t.Cleanup(func() { db.Close() })
	store := &crashing{Walker: db}
	first := qilbeetest.StartWithoutExecutor(t, refserver.Config{Store: store})
	t.Cleanup(func() { store.crashed.Store(false) }) // or its shutdown would wait
	acme := first.Connect(t, must(first.Client.CreateTenant(ctx, "acme")).Token, "")
	must(acme.CreateHoldout(ctx, must(casefile.Parse([]byte(`{"input": {"a": "acme~case"}, "expected": 1}`)))))
	must(acme.Upload(ctx, "upload.txt", strings.NewReader("acme~upload")))
	must(acme.SetSecret(ctx, "TOKEN", "acme~secret1"))

	must(first.Client.DeleteTenant(ctx, "acme"))
	sandboxtest.Eventually(t, "the server has crashed", store.crashed.Load)
	if f := search(t, first, nil, "acme"); f["case in table"] || !f["upload in table"] || !f["secret1 in folder"] {
		t.Fatalf("half a deletion left %v", f)
	}
	checkIntegrity(t, first)

	config := first.Config
	config.Store = later{db}
	second := qilbeetest.StartWithoutExecutor(t, config)
	if d := must(second.Client.TenantDeletion(ctx, "acme", time.Minute)); !d.Ended() {
		t.Fatalf("the deletion is %+v", d)
	}
	if left := search(t, second, nil, "acme"); len(left) > 0 {
		t.Errorf("the deletion left %v", left)
	}
	checkIntegrity(t, second)
}

func TestADeletionCountsTheLastTokensAndNoStoredBytes(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), qilbeetest.Start(t, qilbeetest.Options{})
	store, in := s.Config.Store, contracts.Namespace{Tenant: "acme", Scope: contracts.DefaultScope}
	acme := s.Connect(t, must(s.Client.CreateTenant(ctx, "acme")).Token, "")
	cases := must(casefile.Parse([]byte(`{"input": {}, "expected": 1}`)))
	must(acme.Develop(ctx, "wanted", contracts.DevelopmentRequest{Tool: "new", Objective: "one", Cases: cases}))
	stored := func() int64 {
		return must(meter.UsedIn(ctx, store, "acme", contracts.PerMonth, time.Now())).StoredBytes
	}
	sandboxtest.Eventually(t, "its bytes are counted", func() bool { return stored() > 0 })

	// The note is not due, as if the meter were far behind.
	must(0, storage.Transact(ctx, store, func(tx *storage.Tx) error {
		d := must(developmentlist.Developments.Find(ctx, store, in, "wanted"))
		d.Value.Attempts = []contracts.DevelopmentAttempt{{StartedAt: tx.Now, Tokens: new(int64(4321))}}
		d.Put(tx)
		tx.Now = tx.Now.Add(time.Hour)
		meter.Note(tx, d.Key)
		return nil
	}))
	must(s.Client.DeleteTenant(ctx, "acme"))
	if d := must(s.Client.TenantDeletion(ctx, "acme", time.Minute)); !d.Ended() {
		t.Fatalf("the deletion is %+v", d)
	}
	totals := must(store.Scan(ctx, storage.Query{Kind: "meter_total", Tenant: "acme", Limit: 9}))
	counted := func(r storage.Record) bool { return strings.Contains(string(r.Value), `"tokens":4321`) }
	if !slices.ContainsFunc(totals, counted) || stored() != 0 {
		t.Errorf("it stores %d bytes, and has counted the tokens: %v", stored(), slices.ContainsFunc(totals, counted))
	}
}
