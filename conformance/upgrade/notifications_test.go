package upgrade_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/notify"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage"
)

// startWebhooks starts a receiver that takes everything.
func startWebhooks(t *testing.T) []refserver.Webhook {
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	return []refserver.Webhook{{Name: "on-call", URL: receiver.URL, Secret: notify.NewSecret()}}
}

// notifications announces a call as a worker would, had the call stayed unknown for a minute.
func (s scene) notifications() {
	store := s.Config.Store
	s.call("announced", "divide", `{"a": 6, "b": 3}`)
	in := contracts.Namespace{Tenant: access.OperatorTenant, Scope: contracts.DefaultScope}
	must(0, storage.Transact(s.ctx, store, func(tx *storage.Tx) error {
		storage.Table[time.Time]("notified_call").New(in, "announced", tx.Now).Put(tx)
		notify.Stage(
			tx,
			contracts.NotifyCallUnknown,
			contracts.Notification{Namespace: in, Tool: "divide", ID: "announced"},
		)
		return nil
	}))
	sandboxtest.Eventually(s.t, "the notification is delivered", func() bool {
		records := must(store.Scan(s.ctx, storage.Query{Kind: "webhook_delivery", Limit: 1}))
		return len(records) == 1 && records[0].Rank == ""
	})
}
