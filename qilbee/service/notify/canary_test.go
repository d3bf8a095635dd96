package notify_test

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestACanaryThatStopsByItselfIsAnnounced(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	to := r.receiver("on-call", nil)
	to.Types = []contracts.NotificationType{contracts.NotifyCanaryStopped}
	config := refserver.Config{Store: r, Webhooks: []refserver.Webhook{to.Webhook}}
	c := qilbeetest.Start(t, qilbeetest.Options{Config: config}).Client
	qilbeetest.Ship(t, c, "one", "def run(n: int): return 1", `{"input": {"n": 1}, "expected": 1}`)
	failing := must(c.Decide(ctx, must(c.Evaluate(ctx, client.NewID(), contracts.EvaluationRequest{
		Tool: "one", Push: &contracts.PushRequest{Source: "def run(n: int): return n // n"},
	})), nil))
	request := contracts.CanaryRequest{PublishRequest: contracts.PublishRequest{Decision: failing.ID}, Percent: 50}
	must(c.StartCanary(ctx, "one", "by-hand", request))
	must(c.StopCanary(ctx, "one", "by-hand"))
	must(c.StartCanary(ctx, "one", "failing", request))
	sandboxtest.Eventually(t, "the webhook is told", func() bool {
		must(c.Call(ctx, client.NewID(), contracts.CallRequest{Tool: "one", Input: []byte(`{"n": 0}`)}))
		return len(to.got()) > 0
	})
	to.wantIDs(t, "failing")
}
