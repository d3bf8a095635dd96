package gateway_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
)

func TestUsageTotals(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		r.replica() // folds the same entries
		agent, _ := r.keyFor("agent", contracts.CanInvoke)
		want := contracts.UsageTotal{Tool: "script", Caller: "agent"}
		add := func(usage contracts.Usage) {
			want.WallMS, want.CPUMS = want.WallMS+*usage.WallMS, want.CPUMS+*usage.CPUMS
		}
		await := func(what string) {
			sandboxtest.Eventually(
				r, what,
				func() bool { return slices.Contains(must(client.Collect(r.Client.Usage(r.Context()))), want) },
			)
		}
		for id, code := range map[string]string{"a": "", "b": "1 / 0", "c": "sum(range(10**6))"} {
			must(agent.Call(r.Context(), id, running(code, long)))
			add(must(agent.Call(r.Context(), id, running(code, long))).Usage) // a replay adds nothing
			want.Calls++
		}
		await("the known usage is totalled")

		marker := sandboxtest.NewMarker()
		must(agent.Call(r.Context(), "lost", running(marker.Raise()+".wait()", 0)))
		sandboxtest.Eventually(r, "the tool is running", marker.Raised)
		r.intercept(hangUp, "status")
		r.awaitReason("lost", "no complete answer")
		sandboxtest.Eventually(
			r, "it is resolved",
			func() bool { _, err := r.Client.Resolve(r.Context(), "lost", "gone"); return err == nil },
		)
		want.Calls, want.Unmeasured, want.LowerBound = 4, 1, true
		await("the total is a lower bound")

		marker.Lower()
		r.intercept(nil, "status")
		sandboxtest.Eventually(r, "the evidence arrives", func() bool { return r.status("lost", 0).Late != nil })
		add(r.status("lost", 0).Late.Evidence.Usage)
		want.Unmeasured, want.LowerBound = 0, false
		await("the total is exact again")
	})
}

func TestAChangedRuntimeIsRefusedUnderTheOldProfile(t *testing.T) {
	r := newRig(t)
	before := must(client.Collect(r.Client.Executors(t.Context())))[0]
	r.intercept(rewriting(func(reply []byte) []byte {
		return bytes.Replace(reply, []byte(before.Runtime.Digest), []byte(digest.Bytes(nil)), 1)
	}), "info")
	sandboxtest.Eventually(t, "the change is noticed", func() bool {
		return strings.Contains(must(client.Collect(r.Client.Executors(t.Context())))[0].Fault, "runtime has changed")
	})
	_, err := r.impatient().Call(t.Context(), "a", echoing(`1`))
	r.expectRefusal(err, contracts.NoExecutor, "")

	credential := must(r.Config.Secrets.Get(t.Context(), "executors/"+before.Name))
	if again := must(r.Client.RegisterExecutor(
		t.Context(), before.Name,
		contracts.ExecutorRequest{URL: before.URL, Credential: credential, PublicKey: before.PublicKey},
	)); !again.Healthy {
		t.Fatalf("registered again, it is %+v", again)
	}
	_, err = r.Client.Call(t.Context(), "a", echoing(`1`))
	r.expectRefusal(err, contracts.NoExecutor, "ship the tool again")
	r.expectUnused("a")
}
