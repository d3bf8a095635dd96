package notify_test

import (
	"context"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

func TestOnlyARevisionThatStillWaitsIsAnnounced(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	to := r.receiver("reviewers", nil)
	config := refserver.Config{Store: r, Webhooks: []refserver.Webhook{to.Webhook}}
	c := qilbeetest.Start(t, qilbeetest.Options{Config: config}).Client
	const cases = `{"input": {}, "expected": 1}`
	evaluate := func(tool, result string) contracts.Evaluation {
		return must(c.Decide(ctx, must(c.Evaluate(ctx, client.NewID(), contracts.EvaluationRequest{
			Tool: tool, Push: &contracts.PushRequest{Source: "def run(): return " + result},
			Cases: must(casefile.Parse([]byte(cases))),
		})), nil))
	}
	evaluate("shipped", "2 - 1") // which the ship makes stale
	qilbeetest.Ship(t, c, "shipped", "def run(): return 1", cases)
	evaluate("rejected", "2")
	evaluate("archived", "1")
	must(c.Archive(ctx, "archived"))
	waiting, canary := evaluate("waiting", "1"), evaluate("shipped", "3 - 2")
	must(0, storage.Transact(ctx, r, func(tx *storage.Tx) error {
		tool := must(toolstore.Tools.Find(ctx, r, canary.Namespace, canary.Tool))
		tool.Value.Canary = &contracts.Canary{ID: "canary", Artifact: canary.Candidate, Decision: canary.ID}
		tool.Put(tx)
		return nil
	}))
	r.skip(2 * time.Minute)
	r.settle()
	to.wantIDs(t, waiting.ID)
}

// putCalls stores open calls of one scope in a state.
func (r *rig) putCalls(scope string, purpose invocation.Purpose, state contracts.State, ids ...string) {
	ctx, in := r.t.Context(), contracts.Namespace{Tenant: "acme", Scope: scope}
	tx := must(storage.Begin(ctx, r))
	for _, id := range ids {
		request := invocation.Request{Tool: "pay", Purpose: purpose}
		v := invocation.Reserve(invocation.Reservation{Namespace: in, ID: id, Request: request}, tx.Now)
		v.State = state
		row := callstore.NewRow(v, tx.Now)
		row.Version = must(callstore.Invocations.Get(ctx, r, in, id)).Version
		row.Put(tx)
	}
	must(0, tx.Commit(ctx, r))
}

func TestACallThatStaysUnknownIsAnnouncedOnce(t *testing.T) {
	r := newRig(t)
	to := r.receiver("on-call", nil)
	s := r.service(to.Webhook)
	var sweepers []func(context.Context) error
	sweep := func() {
		for _, pass := range sweepers {
			must(0, pass(t.Context()))
		}
		r.skip(30 * time.Second)
	}
	r.putCalls("main", invocation.Live, contracts.StateUnknown, "stuck", "flickers")
	r.putCalls("main", invocation.Live, contracts.StateRunning, "slow")
	r.putCalls("main", invocation.HiddenEvaluation, contracts.StateUnknown, "hidden")
	for range 4 {
		sweepers = append(sweepers, s.Sweeper()) // another worker starts
		r.putCalls("main", invocation.Live, contracts.StateUnknown, "flickers")
		sweep()
		r.putCalls("main", invocation.Live, contracts.StateRunning, "flickers")
		sweep()
	}
	r.run(s)
	r.settle()
	to.wantIDs(t, "stuck")
}

func TestAnOutageSendsAFewNotificationsThatCountTheRest(t *testing.T) {
	r := newRig(t)
	to := r.receiver("on-call", nil)
	s := r.service(to.Webhook)
	r.putCalls("quiet", invocation.Live, contracts.StateUnknown, "alone")
	r.putCalls("busy", invocation.Live, contracts.StateUnknown, numbered(9999)...)
	sweep := s.Sweeper()
	for range 3 {
		must(0, sweep(t.Context()))
		r.skip(time.Minute)
	}
	r.run(s)
	r.settle()
	to.wantIDs(t, append(numbered(5), "alone")...)
	calls := 0
	for _, got := range to.got() {
		calls += 1 + got.Data.More
	}
	if calls != 10_000 {
		t.Errorf("they tell of %d calls", calls)
	}
}
