package refserver_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/worker"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/notify"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/secretfile"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// cost counts by kind the reads and the records that they gave, the writes, and the bytes of new records.
type cost struct{ reads, writes, added map[string]int }

type countingStore struct {
	storage.Store
	mu sync.Mutex
	cost
}

// during counts what the store does while work runs.
func (s *countingStore) during(work func()) cost {
	swap := func() (before cost) {
		synctest.Wait()
		s.mu.Lock()
		defer s.mu.Unlock()
		before, s.cost = s.cost, newCost()
		return before
	}
	swap()
	work()
	return swap()
}

func newCost() cost { return cost{map[string]int{}, map[string]int{}, map[string]int{}} }

func (s *countingStore) read(kind string, count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reads[kind] += count
}

func (s *countingStore) Get(ctx context.Context, key storage.Key) (storage.Record, error) {
	s.read(key.Kind, 1)
	return s.Store.Get(ctx, key)
}

func (s *countingStore) Scan(ctx context.Context, q storage.Query) ([]storage.Record, error) {
	records, err := s.Store.Scan(ctx, q)
	s.read(q.Kind, 1+len(records))
	return records, err
}

func (s *countingStore) Commit(ctx context.Context, change storage.Change) error {
	s.mu.Lock()
	for _, record := range change.Writes {
		s.writes[record.Kind]++
		if record.Version == 0 {
			s.added[record.Kind] += len(record.ID) + len(record.Value)
		}
	}
	s.mu.Unlock()
	return s.Store.Commit(ctx, change)
}

type flatEmbedder struct{}

func (flatEmbedder) Model() string { return "flat" }

func (flatEmbedder) Embed(_ context.Context, texts []string) ([][]float32, error) {
	return slices.Repeat([][]float32{{1, 2}}, len(texts)), nil
}

// costsAfter makes a history, and counts the cost of a restart and an idle minute, and then of one call.
func costsAfter(t *testing.T, tenants, calls int) (idle, call cost) {
	ctx, log := t.Context(), slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	time.Sleep(time.Hour) // the test's clock starts as a month closes
	database := rig.Must(sqlite.Open(ctx, filepath.Join(t.TempDir(), "qilbee.db")))
	defer database.Close()
	w := rig.Must(worker.Open(ctx, worker.Config{Dir: t.TempDir(), Runner: echo{}, Log: log}))
	defer w.Close()
	store, metrics := &countingStore{Store: database, cost: newCost()}, prometheus.NewRegistry()
	config := refserver.Config{
		Store: store, Secrets: secretfile.Dir(t.TempDir()), Log: log, Limits: unlimited, Embedder: flatEmbedder{},
		Connect: func(string, string) (executor.Executor, error) { return w, nil },
		// It is told of no tenant here, since the test's clock would stand still for a socket.
		Webhooks: []refserver.Webhook{
			{Name: "on-call", URL: "http://127.0.0.1", Secret: notify.NewSecret(), Tenants: []string{"other"}},
		},
		Subscribers: []refserver.Subscriber{
			{Name: "ledger", Handle: func(context.Context, []contracts.Event) error { return nil }},
		},
	}
	p, operator := rig.Must(refserver.New(config)), access.Operator("host")
	defer func() { p.Shutdown(ctx) }()
	rig.Must(0, p.AdoptExecutor(ctx, "echo", contracts.ExecutorRequest{
		URL: "http://127.0.0.1", Credential: access.NewToken(), PublicKey: rig.Must(w.Info(ctx)).PublicKey,
	}))
	for n := range tenants {
		owner := operator
		owner.Tenant = fmt.Sprint("tenant", n)
		rig.Must(p.Client(operator).CreateTenant(ctx, owner.Tenant))
		shipEcho(t, p.Client(owner))
		makeCalls(t, p.Client(owner), 1)
		rig.Must(0, storage.Transact(ctx, store, func(tx *storage.Tx) error {
			in := contracts.Namespace{Tenant: owner.Tenant, Scope: contracts.DefaultScope}
			notify.Stage(tx, contracts.NotifyCallUnknown, contracts.Notification{Namespace: in})
			return nil
		}))
	}
	shipEcho(t, p.Client(operator))
	makeCalls(t, p.Client(operator), calls)
	time.Sleep(30 * time.Second)
	p.Shutdown(ctx)

	config.Metrics = metrics
	idle = store.during(func() {
		p = rig.Must(refserver.New(config))
		time.Sleep(time.Minute + time.Second/4)
		rig.Must(metrics.Gather())
		p.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/readyz", nil))
	})
	call = store.during(func() {
		makeCalls(t, p.Client(operator), 1)
		time.Sleep(10 * time.Second)
	})
	return idle, call
}

// The clock is synctest's, so the number of ticks does not depend on the machine.
func TestBackgroundJobsCostNoMoreAfterALongHistory(t *testing.T) {
	var idle, call [2]cost
	synctest.Test(t, func(t *testing.T) { idle[0], call[0] = costsAfter(t, 6, 10) })
	// The index of calls reads what follows its last block of 256.
	synctest.Test(t, func(t *testing.T) { idle[1], call[1] = costsAfter(t, 26, 10+256) })

	for name, costs := range map[string][2]cost{"idle": idle, "one call": call} {
		noMore := func(what string, short, long map[string]int) {
			for kind, count := range long {
				// Jobs that wake at one instant run in any order, which moves a count a little.
				if count > short[kind]*3/2+4 {
					const format = "%s: %d %s of %s after a long history, and %d after a short"
					t.Errorf(format, name, count, what, kind, short[kind])
				}
			}
		}
		noMore("reads", costs[0].reads, costs[1].reads)
		noMore("writes", costs[0].writes, costs[1].writes)
	}
	// The lease on collecting each executor's results.
	delete(idle[1].writes, "collection")
	if len(idle[1].writes) > 0 {
		t.Errorf("an idle platform wrote %v", idle[1].writes)
	}
	want := []string{"input", "invocation", "result", "subscription_entry", "usage_entry"}
	if added := call[1].added; !slices.Equal(slices.Sorted(maps.Keys(added)), want) ||
		added["subscription_entry"] > 200 {
		t.Errorf("a call added these bytes: %v", added)
	}
}
