package notify_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/notify"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is a real store whose clock a test can put forward.
type rig struct {
	storage.Store
	t     *testing.T
	ahead atomic.Int64
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	store := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "db")))
	t.Cleanup(func() { store.Close() })
	return &rig{Store: store, t: t}
}

func (r *rig) Now(ctx context.Context) (time.Time, error) {
	now, err := r.Store.Now(ctx)
	return now.Add(time.Duration(r.ahead.Load())), err
}

func (r *rig) skip(d time.Duration) { r.ahead.Add(int64(d)) }

func (r *rig) service(webhooks ...notify.Webhook) notify.Service {
	return notify.Service{Gate: access.NewGate(r, slog.New(slog.DiscardHandler)), Webhooks: webhooks}
}

func (r *rig) run(s notify.Service) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(stop)
	return stop
}

func (r *rig) stage(kind contracts.NotificationType, tenant string, ids ...string) {
	tx := must(storage.Begin(r.t.Context(), r))
	for _, id := range ids {
		in := contracts.Namespace{Tenant: tenant, Scope: "main"}
		notify.Stage(tx, kind, contracts.Notification{Namespace: in, Tool: "add", ID: id})
	}
	must(0, tx.Commit(r.t.Context(), r))
}

// settle waits until the outbox and every queue are empty, so that nothing more can arrive.
func (r *rig) settle() {
	r.t.Helper()
	sandboxtest.Eventually(r.t, "nothing is left to send", func() bool {
		due := storage.Query{Index: storage.ByDue, Kind: "notification", DueBy: time.Now().AddDate(1, 0, 0), Limit: 1}
		queued := storage.Query{Index: storage.ByRank, Kind: "webhook_delivery", Limit: 1}
		return len(must(r.Scan(r.t.Context(), due))) == 0 && len(must(r.Scan(r.t.Context(), queued))) == 0
	})
}

type request struct {
	contracts.WebhookEvent
	webhookID, body string
}

// receiver is a webhook that verifies each request with the specification's own library.
type receiver struct {
	notify.Webhook
	mu       sync.Mutex
	requests []request
}

type answerFunc func(http.ResponseWriter, *http.Request, contracts.WebhookEvent)

func (r *rig) receiver(name string, answer answerFunc) *receiver {
	to := &receiver{Webhook: notify.Webhook{Name: name, Secret: notify.NewSecret()}}
	verifier := must(standardwebhooks.NewWebhook(to.Secret))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, incoming *http.Request) {
		body := must(io.ReadAll(incoming.Body))
		if err := verifier.Verify(body, incoming.Header); err != nil {
			r.t.Error(err)
		}
		got := request{webhookID: incoming.Header.Get("Webhook-Id"), body: string(body)}
		must(0, json.Unmarshal(body, &got.WebhookEvent))
		to.mu.Lock()
		to.requests = append(to.requests, got)
		to.mu.Unlock()
		if answer != nil {
			answer(w, incoming, got.WebhookEvent)
		}
	}))
	r.t.Cleanup(server.Close)
	to.URL = server.URL
	return to
}

func (to *receiver) got() []request {
	to.mu.Lock()
	defer to.mu.Unlock()
	return slices.Clone(to.requests)
}

func (to *receiver) wantIDs(t *testing.T, want ...string) {
	t.Helper()
	var ids []string
	for _, request := range to.got() {
		ids = append(ids, request.Data.ID)
	}
	slices.Sort(ids)
	if !slices.Equal(ids, slices.Sorted(slices.Values(want))) {
		t.Errorf("%s was told of %q, want %q", to.Name, ids, want)
	}
}
