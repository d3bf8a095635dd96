package notify_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/service/notify"
	"github.com/qilbee-tools/platform/storage"
)

const stopped = contracts.NotifyCanaryStopped

func numbered(n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprintf("%05d", i))
	}
	return ids
}

func TestTwoWorkersSendEachWebhookWhatItWantsOnce(t *testing.T) {
	r := newRig(t)
	all, some := r.receiver("all", nil), r.receiver("some", nil)
	some.Types, some.Tenants = []contracts.NotificationType{contracts.NotifyFailureGroup}, []string{"acme"}
	r.stage(stopped, "acme", numbered(30)...)
	r.stage(contracts.NotifyFailureGroup, "acme", "ours")
	r.stage(contracts.NotifyFailureGroup, "other", "theirs")
	r.run(r.service(all.Webhook, some.Webhook))
	r.run(r.service(all.Webhook, some.Webhook))
	r.settle()
	all.wantIDs(t, append(numbered(30), "ours", "theirs")...)
	some.wantIDs(t, "ours")
	got := some.got()[0]
	const want = `{"type":"failure_group.new","timestamp":%q,"data":{"tenant":"acme","scope":"main","tool":"add","id":"ours"}}`
	if got.body != fmt.Sprintf(want, got.Timestamp.Format(time.RFC3339Nano)) {
		t.Errorf("the body is %s", got.body)
	}
}

func TestARetryAfterARestartHasTheSameID(t *testing.T) {
	r := newRig(t)
	elsewhere := r.receiver("elsewhere", nil)
	var mended, failed atomic.Bool
	to := r.receiver("moved", func(w http.ResponseWriter, request *http.Request, _ contracts.WebhookEvent) {
		if !mended.Load() {
			http.Redirect(w, request, elsewhere.URL, http.StatusTemporaryRedirect)
		}
	})
	first := r.service(to.Webhook)
	first.Attempted = func(_ string, outcome notify.Outcome) { failed.Store(outcome == notify.Retrying) }
	r.stage(stopped, "acme", "a")
	stop := r.run(first)
	sandboxtest.Eventually(t, "an attempt has failed", failed.Load)
	stop()
	mended.Store(true)
	r.skip(time.Minute)
	r.run(r.service(to.Webhook))
	r.settle()
	if got := to.got(); len(got) != 2 || got[0].webhookID != got[1].webhookID || got[0].body != got[1].body {
		t.Errorf("got %+v", got)
	}
	elsewhere.wantIDs(t)
}

func TestAnAttemptThatAStopCutShortIsRepeated(t *testing.T) {
	r := newRig(t)
	var began atomic.Bool
	to := r.receiver("slow", func(_ http.ResponseWriter, request *http.Request, _ contracts.WebhookEvent) {
		if !began.Swap(true) {
			<-request.Context().Done()
		}
	})
	r.stage(stopped, "acme", "a")
	stop := r.run(r.service(to.Webhook))
	sandboxtest.Eventually(t, "an attempt has begun", began.Load)
	stop()
	r.skip(time.Minute)
	r.run(r.service(to.Webhook))
	r.settle()
	to.wantIDs(t, "a", "a")
}

func TestADeliveryIsGivenUpInTheEndAndNoCredentialIsLogged(t *testing.T) {
	r := newRig(t)
	to := r.receiver("broken", func(http.ResponseWriter, *http.Request, contracts.WebhookEvent) {
		panic(http.ErrAbortHandler)
	})
	to.URL = strings.Replace(to.URL, "//", "//hunter2:hunter2@", 1) + "/hunter2?key=hunter2"
	var log strings.Builder
	s := r.service(to.Webhook)
	s.Gate.Log = slog.New(slog.NewTextHandler(&log, nil))
	s.Attempted = func(string, notify.Outcome) { // straight to the next attempt
		query := storage.Query{Index: storage.ByRank, Kind: "webhook_delivery", Limit: 1}
		for _, next := range must(r.Scan(t.Context(), query)) {
			at := must(time.Parse("broken/20060102T150405.000000", strings.Split(next.Rank, "-")[0]))
			r.skip(at.Sub(must(r.Now(t.Context()))) + time.Second)
		}
	}
	r.stage(stopped, "acme", "a")
	stop := r.run(s)
	r.settle()
	stop()
	if took := time.Duration(r.ahead.Load()); len(to.got()) != 9 || took < 23*time.Hour || took > 27*time.Hour {
		t.Errorf("there were %d attempts in %v", len(to.got()), took)
	}
	if text := log.String(); strings.Count(text, "will not be sent again") != 1 || strings.Contains(text, "hunter2") {
		t.Errorf("the log has:\n%s", text)
	}
}

func TestAHungRequestHoldsUpNoOtherWebhookOrTenant(t *testing.T) {
	r := newRig(t)
	healthy := r.receiver("healthy", nil)
	hung := r.receiver("hung", func(_ http.ResponseWriter, request *http.Request, event contracts.WebhookEvent) {
		if event.Data.Tenant == "acme" {
			<-request.Context().Done()
		}
	})
	r.stage(stopped, "acme", numbered(40)...)
	r.stage(stopped, "other", "last")
	r.run(r.service(hung.Webhook, healthy.Webhook))
	sandboxtest.Eventually(t, "the others have theirs", func() bool {
		isLast := func(got request) bool { return got.Data.ID == "last" }
		return len(healthy.got()) == 41 && slices.ContainsFunc(hung.got(), isLast)
	})
}

func TestAWebhookThatIsAddedLaterGetsNoBacklog(t *testing.T) {
	r := newRig(t)
	to := r.receiver("late", nil)
	r.stage(stopped, "acme", "old")
	stop := r.run(r.service())
	r.settle()
	stop()
	r.stage(stopped, "acme", "new")
	r.run(r.service(to.Webhook))
	r.settle()
	to.wantIDs(t, "new")
}
