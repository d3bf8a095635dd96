package limits_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// steered is a store whose clock and feed a test controls, and which can fail to read quotas.
type steered struct {
	storage.Store
	ahead                   atomic.Int64
	feedStopped, unreadable atomic.Bool
	failedReads             atomic.Int64
}

func (s *steered) Now(ctx context.Context) (time.Time, error) {
	now, err := s.Store.Now(ctx)
	return now.Add(time.Duration(s.ahead.Load())), err
}

func (s *steered) Scan(ctx context.Context, q storage.Query) ([]storage.Record, error) {
	if s.feedStopped.Load() && q.Kind == string(feed.Entries) {
		return nil, nil
	}
	return s.Store.Scan(ctx, q)
}

func (s *steered) Get(ctx context.Context, key storage.Key) (storage.Record, error) {
	if s.unreadable.Load() && strings.HasPrefix(key.Kind, "quota") {
		s.failedReads.Add(1)
		return storage.Record{}, errors.New("no connection")
	}
	return s.Store.Get(ctx, key)
}

// world has a tenant acme.
type world struct {
	*rig.Rig
	store *steered
	token string
	acme  *client.Client
}

func start(t *testing.T, config refserver.Config) *world {
	t.Parallel()
	db := rig.Must(sqlite.Open(t.Context(), t.TempDir()+"/q.db"))
	t.Cleanup(func() { db.Close() })
	w := &world{store: &steered{Store: db}}
	config.Store = w.store
	w.Rig = rig.New(t, config)
	w.token = rig.Must(w.Client.CreateTenant(t.Context(), "acme")).Token
	w.acme = w.Connect(t, w.token, "")
	return w
}

// anotherGateway starts a server, and connects acme to it.
func (w *world) anotherGateway() *client.Client {
	config := w.Config
	config.Roles, config.Metrics = []refserver.Role{refserver.RoleGateway}, nil
	return qilbeetest.StartWithoutExecutor(w.T, config).Connect(w.T, w.token, "")
}

func (w *world) limit(request contracts.LimitsRequest) contracts.TenantLimits {
	return rig.Must(w.Client.SetLimits(w.Context(), "acme", request))
}

func (w *world) call(c *client.Client, id, tool string) (contracts.Receipt, error) {
	return c.Call(w.Context(), id, contracts.CallRequest{Tool: tool, Input: []byte(`{"n": 2}`)})
}

// await waits until a server answers with a code to a call that can use nothing, since its tool does not exist.
func (w *world) await(c *client.Client, code contracts.Code) {
	w.Helper()
	sandboxtest.Eventually(w.T, "a server answers "+string(code), func() bool {
		_, err := w.call(c, client.NewID(), "absent")
		return errors.Is(err, code)
	})
}

// awaitUse waits until the totals have an amount for acme's first quota.
func (w *world) awaitUse(used int64) {
	w.Helper()
	sandboxtest.Eventually(w.T, "the use is totalled", func() bool {
		return rig.Must(w.acme.Limits(w.Context(), "acme")).Quotas[0].Used == used
	})
}

// audited counts the entries of an action in a client's log, and those of them that are refusals.
func (w *world) audited(c *client.Client, action string) (counts [2]int) {
	for _, entry := range rig.Must(client.Collect(c.Audit(w.Context()))) {
		if entry.Action == action {
			counts[0]++
			counts[1] += min(1, len(entry.Detail["refused"]))
		}
	}
	return counts
}
