package offboard_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

func TestASuspensionPausesAReplayAndAReviewAndBlamesNeither(t *testing.T) {
	r, ctx := rig.Start(t), t.Context()
	acme := r.Connect(t, must(r.Client.CreateTenant(ctx, "acme")).Token, "")
	reviewing, replaying := sandboxtest.NewMarker(), sandboxtest.NewMarker()
	qilbeetest.Ship(t, acme, "f", rig.Waiting(reviewing).Push.Source, rig.Two)
	must(acme.Call(ctx, "live", contracts.CallRequest{Tool: "f", Input: []byte(`{"n": 5}`)}))
	suite := must(acme.CreateHoldout(ctx, rig.Proposal("", rig.Three).Cases))
	review := contracts.ReviewPolicy{Suite: suite.Digest, EveryMS: 3_600_000}
	must(acme.SetPolicy(ctx, "f", contracts.PolicySpec{Rule: contracts.RuleSuite, Review: review}))
	candidate := rig.Proposal("def run(n):\n    if n == 5: "+replaying.Raise()+".wait()\n    return 2 * n", rig.Two)
	e := must(acme.Decide(ctx, must(acme.Evaluate(ctx, "next", candidate)), nil))
	go acme.Replay(ctx, e.ID) // the suspension may refuse it
	sandboxtest.Eventually(t, "both are running", func() bool { return reviewing.Raised() && replaying.Raised() })

	must(r.Client.SuspendTenant(ctx, "acme"))
	for _, pid := range append(reviewing.Processes(), replaying.Processes()...) {
		must(0, syscall.Kill(pid, syscall.SIGTERM)) // a run with a SIGKILL in it would not count
	}
	store := r.Config.Store
	replay := func() storage.Record {
		return must(store.Scan(ctx, storage.Query{Kind: "replay", Tenant: "acme", Scope: contracts.DefaultScope, Limit: 1}))[0]
	}
	sandboxtest.Eventually(t, "their calls have settled", func() bool {
		return len(must(callstore.Invocations.Due(ctx, store, time.Now().Add(time.Hour), 1))) == 0
	})
	before := replay().Version
	sandboxtest.Eventually(t, "the replay has had another turn", func() bool {
		now := replay()
		return now.Due.IsZero() || now.Version >= before+2
	})
	reviews := must(
		store.Scan(ctx, storage.Query{Kind: "tool_review", Tenant: "acme", Scope: contracts.DefaultScope, Limit: 1}),
	)
	if ended := replay().Due.IsZero(); ended || len(reviews) > 0 {
		t.Fatalf("during the suspension, %d reviews ended, and the replay: %v", len(reviews), ended)
	}

	must(r.Client.ResumeTenant(ctx, "acme"))
	if found := must(acme.Replay(ctx, e.ID)).Findings; found.Same != 1 || found.Unknown != 0 {
		t.Errorf("the replay found %+v", found)
	}
	sandboxtest.Eventually(t, "the review has accepted the release", func() bool {
		reviews := must(client.Collect(acme.Reviews(ctx, "f")))
		return len(reviews) == 1 && reviews[0].Verdict == contracts.VerdictAccepted
	})
}
