package gateway_test

import (
	"context"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestCallerGivesUpAndRetries(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		marker := sandboxtest.NewMarker()
		request := running("value = "+marker.Raise()+".wait()", long)
		ctx, giveUp := context.WithCancel(r.Context())
		first := make(chan error)
		go func() {
			_, err := r.Client.Call(ctx, "order", request)
			first <- err
		}()
		sandboxtest.Eventually(r, "the tool has had its effect", marker.Raised)
		giveUp()
		r.expectRefusal(<-first, contracts.OutcomeUnknown, "")

		sandboxtest.Eventually(r, "a retry finds it running", func() bool {
			return r.call("order", running("value = "+marker.Raise()+".wait()", 0)).State == contracts.StateRunning
		})
		marker.Lower()
		r.expectState(r.call("order", request), contracts.StateSucceeded)
		r.expectDispatches("order", 1)
	})
}

func TestSimultaneousCallsOverTwoGateways(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		clients := []*client.Client{r.Client, r.replica().Client}
		receipts := make([]contracts.Receipt, 32)
		var group sync.WaitGroup
		for i := range receipts {
			group.Go(func() {
				receipts[i] = must(clients[i%2].Call(r.Context(), "same", running("value = os.urandom(8).hex()", long)))
			})
		}
		group.Wait()
		r.expectState(receipts[0], contracts.StateSucceeded)
		for _, receipt := range receipts {
			if diff := cmp.Diff(receipts[0], receipt); diff != "" {
				r.Fatalf("two callers got different receipts:\n%s", diff)
			}
		}
		r.expectDispatches("same", 1)
	})
}

func TestReusedIDConflicts(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		qilbeetest.Ship(r, r.Client, "other", script, `{"input": {}, "expected": null}`)
		original := echoing(`{"n":9007199254740993}`)
		first := r.call("a:1", original)
		if string(first.Output) != `{"n":9007199254740993}` {
			r.Errorf("the output is %s", first.Output)
		}
		otherTool, missingTool, expecting := original, original, original
		otherTool.Tool, missingTool.Tool, expecting.ExpectedRelease = "other", "missing", 1
		colleague, _ := r.keyFor("colleague", contracts.CanInvoke)

		for _, c := range []*client.Client{r.Client, r.replica().Client} {
			for _, request := range []contracts.CallRequest{
				echoing(`{"n":9007199254740992}`), echoing(`{"n":9007199254740993.0}`), otherTool, missingTool, expecting,
				{Tool: "script", Input: []byte(`{"misspelt": 1}`)},
			} {
				_, err := c.Call(r.Context(), "a:1", request)
				r.expectRefusal(err, contracts.IdempotencyConflict, "")
			}
		}
		_, err := colleague.Call(r.Context(), "a:1", original)
		r.expectRefusal(err, contracts.IdempotencyConflict, "another caller")
		if diff := cmp.Diff(first, r.status("a:1", 0)); diff != "" {
			r.Errorf("the first receipt changed:\n%s", diff)
		}
		r.expectDispatches("a:1", 1)
	})
}

func TestReplayComesBeforeEveryRefusal(t *testing.T) {
	r := newRig(t)
	first := r.call(
		"a",
		contracts.CallRequest{Tool: "script", Input: []byte(`{"value":{"z":3.0,"a":1},"code":""}`), ExpectedRelease: 1},
	)
	if string(first.Output) != `{"z":3.0,"a":1}` {
		t.Errorf("the tool was given %s", first.Output)
	}
	second := qilbeetest.Ship(t, r.Client, "script", script+"# changed", `{"input": {}, "expected": null}`)
	for _, artifact := range []string{string(first.ArtifactDigest), string(second.Artifact)} {
		must(r.Client.Revoke(t.Context(), "script", contracts.RevokeRequest{Artifact: artifact, Reason: "unsafe"}))
	}
	r.intercept(hangUp, "info", "status")
	sandboxtest.Eventually(t, "the executor is missed", func() bool { return !ready(r.Server) })

	rotated, _ := r.keyFor("admin", contracts.CanInvoke)
	respelt := contracts.CallRequest{
		Tool:            "script",
		Input:           []byte(` { "code": "", "value": {"\u0061": 1, "z": 3.0} }`),
		ExpectedRelease: 1,
		WaitMS:          new(int64(0)),
	}
	if diff := cmp.Diff(first, must(rotated.Call(t.Context(), "a", respelt))); diff != "" {
		t.Errorf("the replay differs:\n%s", diff)
	}
}

func TestRefusalsUseUpNoID(t *testing.T) {
	r := newRig(t)
	refused := func(request contracts.CallRequest, code contracts.Code, says string) {
		t.Helper()
		_, err := r.impatient().Call(t.Context(), "a", request)
		r.expectRefusal(err, code, says)
		r.expectUnused("a")
	}
	must(r.Client.Push(t.Context(), "draft", contracts.PushRequest{Source: script}))
	refused(contracts.CallRequest{Tool: "draft", Input: []byte(`{}`)}, contracts.NotReleased, "no release")
	refused(contracts.CallRequest{Tool: "nothing", Input: []byte(`{}`)}, contracts.NotFound, "no tool")
	refused(
		contracts.CallRequest{Tool: "script", Input: []byte(`{"vlaue": 1}`)}, contracts.InvalidInput,
		`"vlaue" (known: code, value)`,
	)
	refused(contracts.CallRequest{Tool: "script", Input: []byte(`[1]`)}, contracts.InvalidInput, "keyword arguments")
	refused(
		contracts.CallRequest{Tool: "script", Input: []byte(`{}`), ExpectedRelease: 2}, contracts.ReleaseMismatch,
		"at release 1",
	)
	refused(
		contracts.CallRequest{Tool: "script", Input: []byte(`{}`), ExpectedArtifact: "sha256:0"},
		contracts.ReleaseMismatch, "artifact",
	)

	r.intercept(hangUp, "info")
	sandboxtest.Eventually(t, "the executor is missed", func() bool { return !ready(r.Server) })
	refused(echoing(`1`), contracts.NoExecutor, "")
	r.intercept(nil, "info")
	r.expectState(r.call("a", echoing(`1`)), contracts.StateSucceeded)
}

func TestEveryGatewaySeesAnAcknowledgedChange(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		agent, key := r.keyFor("agent", contracts.CanInvoke)
		admin := r.replica().Client
		call := func() (contracts.Receipt, error) { return agent.Call(r.Context(), client.NewID(), echoing(`1`)) }
		first := r.receipt(call())

		second := qilbeetest.Ship(r, admin, "script", script+"# changed", `{"input": {}, "expected": null}`)
		if got := r.receipt(call()); got.ArtifactDigest != second.Artifact {
			r.Errorf("after a publish, release %d ran", *got.Release)
		}
		must(admin.Rollback(r.Context(), "script", "undo", contracts.RollbackRequest{}))
		if got := r.receipt(call()); got.ArtifactDigest != first.ArtifactDigest || *got.Release != 3 {
			r.Errorf("after a rollback, release %d ran", *got.Release)
		}
		must(admin.Revoke(
			r.Context(), "script", contracts.RevokeRequest{Artifact: string(first.ArtifactDigest), Reason: "unsafe"},
		))
		_, err := call()
		r.expectRefusal(err, contracts.ArtifactRevoked, "unsafe")
		must(admin.RevokeKey(r.Context(), key))
		_, err = call()
		r.expectRefusal(err, contracts.Unauthenticated, "revoked")
	})
}

func TestOnlyItsCallerOrAnOverseerReachesACall(t *testing.T) {
	r := newRig(t)
	r.call("a", echoing(`1`))
	for can, allowed := range map[contracts.Capability][2]bool{
		contracts.CanInvoke: {false, false}, contracts.CanRead: {true, false}, contracts.CanResolve: {true, true},
	} {
		other, _ := r.keyFor("other", can)
		_, errStatus := other.Status(t.Context(), "a", 0)
		_, errCancel := other.Cancel(t.Context(), "a")
		if got := [2]bool{errStatus == nil, errCancel == nil}; got != allowed {
			t.Errorf("with %s, status gave %v and cancel %v", can, errStatus, errCancel)
		}
	}
}
