package canary_test

import (
	"fmt"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

// Both pass rig.Two. Only the second fails, on an odd number.
const (
	equal   = "def run(n: int): return n + n\n"
	failing = "def run(n: int): return 2 * n // (1 - n % 2)\n"
)

type scene struct{ *rig.Rig }

// start releases f.
func start(t *testing.T) scene {
	s := scene{rig.Start(t)}
	qilbeetest.Ship(t, s.Client, "f", rig.Double, rig.Two)
	return s
}

func (s scene) request(source string, percent int) contracts.CanaryRequest {
	e := s.Decide(rig.Proposal(source, rig.Two), contracts.VerdictAccepted)
	return contracts.CanaryRequest{PublishRequest: contracts.PublishRequest{Decision: e.ID}, Percent: percent}
}

func (s scene) begin(source string, percent int) contracts.CanaryStatus {
	request := s.request(source, percent)
	request.AcceptChanges = true
	return rig.Must(s.Client.StartCanary(s.Context(), "f", client.NewID(), request))
}

func (s scene) call(through *client.Client, n int) contracts.Receipt {
	request := contracts.CallRequest{Tool: "f", Input: fmt.Appendf(nil, `{"n": %d}`, n)}
	return rig.Must(through.Call(s.Context(), client.NewID(), request))
}

// reachCanary calls until the canary serves a call.
func (s scene) reachCanary(through *client.Client) (served contracts.Receipt) {
	sandboxtest.Eventually(s, "the canary serves a call", func() bool {
		served = s.call(through, 2)
		return served.Canary != ""
	})
	return served
}

func (s scene) canaries() contracts.ToolCanaries {
	return rig.Must(s.Client.Canaries(s.Context(), "f"))
}

func (s scene) expectEnded(id string, cause contracts.CanaryCause) {
	s.Helper()
	found := s.canaries()
	if found.Running != nil || found.LastEnded == nil || found.LastEnded.ID != id ||
		found.LastEnded.Ended.Cause != cause {
		s.Fatalf("running: %+v; ended: %+v; want %s", found.Running, found.LastEnded, cause)
	}
}

func TestACanaryServesItsShareUntilItIsPromoted(t *testing.T) {
	s := start(t)
	first, started := rig.Must(s.Client.Tool(t.Context(), "f")).Release, s.begin(equal, 50)
	qilbeetest.Ship(t, s.Client, "parent", rig.Calling("f"), rig.Two)
	for range 8 { // neither of these counts
		for _, request := range []contracts.CallRequest{{Tool: "f", ExpectedRelease: 1}, {Tool: "parent"}} {
			request.Input = []byte(`{"n": 2}`)
			if r := rig.Must(s.Client.Call(t.Context(), client.NewID(), request)); r.Canary != "" {
				t.Fatalf("%+v went to the canary", request)
			}
		}
	}
	var want contracts.CanaryCalls
	for want.Canary.Succeeded == 0 || want.Release.Succeeded == 0 {
		r, arm, code := s.call(s.Client, 2), &want.Release, first.Artifact
		if r.Canary != "" {
			arm, code = &want.Canary, started.Artifact
		}
		arm.Succeeded++
		again := rig.Must(s.Client.Call(t.Context(), r.ID, contracts.CallRequest{Tool: "f", Input: []byte(`{"n": 2}`)}))
		if r.ArtifactDigest != code || *r.Release != 1 || again.Canary != r.Canary {
			t.Fatalf("the receipt is %+v, and its repeat %+v", r, again)
		}
	}
	sandboxtest.Eventually(t, "both arms are counted", func() bool { return s.canaries().Running.Calls == want })
	if running := rig.Must(client.Collect(s.Client.RunningCanaries(t.Context()))); len(running) != 1 {
		t.Errorf("the scope has %+v", running)
	}
	for range 2 {
		promoted := rig.Must(s.Client.PromoteCanary(t.Context(), "f", started.ID, contracts.CanaryPromotion{}))
		if promoted.Number != 2 || promoted.Artifact != started.Artifact {
			t.Errorf("it became %+v", promoted)
		}
	}
	s.expectEnded(started.ID, contracts.CanaryPromoted)
}

func TestAFailingCanaryStopsByItselfAndStaysStopped(t *testing.T) {
	s := start(t)
	request := s.request(failing, 10)
	rig.Must(s.Client.StartCanary(t.Context(), "f", "c", request))
	calls, failed := 0, 0
	for ; calls < 5000 && s.canaries().Running != nil; calls++ {
		if s.call(s.Client, calls).State == contracts.StateFailed {
			failed++
		}
	}
	s.expectEnded("c", contracts.CanaryFailing)
	t.Logf("%d of %d calls failed; %s", failed, calls, s.canaries().LastEnded.Ended.Reason)

	s.ExpectRefusal(
		contracts.ReleaseMismatch,
	)(
		s.Client.PromoteCanary(t.Context(), "f", "c", contracts.CanaryPromotion{}),
	)
	if again := rig.Must(s.Client.StartCanary(t.Context(), "f", "c", request)); again.Ended == nil {
		t.Error("a repeat of its start started it again")
	}
	for entry := range s.Client.Audit(t.Context()) {
		if entry.Action == "canary.end" && entry.Actor == "_canary" && entry.Detail["canary"] == "c" {
			return
		}
	}
	t.Error("its stop was not audited")
}

func TestACanaryMeetsEveryConditionOfPublishing(t *testing.T) {
	s := scene{rig.Start(t)}
	refused := func(code contracts.Code, id string, request contracts.CanaryRequest) {
		t.Helper()
		s.ExpectRefusal(code)(s.Client.StartCanary(t.Context(), "f", id, request))
	}
	first := s.request(rig.Double, 10)
	refused(contracts.NotReleased, "c", first)
	rig.Must(s.Client.Publish(t.Context(), "f", first.PublishRequest))
	refused(contracts.AlreadyPublished, "c", first)
	refused(contracts.InvalidRequest, "c", s.request(equal, 51))
	breaking := s.request("from typing import Literal\ndef run(n: Literal[2]): return 4\n", 10)
	breaking.AllowBreaking = true
	refused(contracts.BreakingChange, "c", breaking)
	s.call(s.Client, 3)
	square := s.request(rig.Square, 10)
	refused(contracts.AnswersChanged, "c", square)

	square.AcceptChanges = true
	for _, id := range []string{"c", "c", "another"} {
		if started := rig.Must(s.Client.StartCanary(t.Context(), "f", id, square)); started.ID != "c" {
			t.Errorf("it started %+v", started)
		}
	}
	refused(contracts.IdempotencyConflict, "c", s.request(equal, 10))
	refused(contracts.ReleaseMismatch, "second", s.request(equal, 10))
}

func TestEachChangeEndsACanaryAtEveryGateway(t *testing.T) {
	s := start(t)
	ctx, other := t.Context(), qilbeetest.StartWithoutExecutor(t, s.Config).Client
	policy := contracts.PolicySpec{Rule: contracts.RuleSuite, SafetySignals: true}
	var started contracts.CanaryStatus
	for i, change := range []struct {
		cause contracts.CanaryCause
		make  func()
	}{
		{contracts.CanaryStopped, func() { rig.Must(s.Client.StopCanary(ctx, "f", started.ID)) }},
		{contracts.CanaryReleased, func() { qilbeetest.Ship(t, s.Client, "f", equal, rig.Two) }},
		{contracts.CanaryRolledBack, func() { rig.Must(s.Rollback(0)) }},
		{contracts.CanaryRevoked, func() { s.Revoke(contracts.Release{Tool: "f", Artifact: started.Artifact}) }},
		{contracts.CanaryArchived, func() {
			rig.Must(s.Client.Archive(ctx, "f"))
			rig.Must(s.Client.Unarchive(ctx, "f"))
		}},
		{contracts.CanaryPolicyChanged, func() { rig.Must(s.Client.SetPolicy(ctx, "", policy)) }},
		{contracts.CanaryPolicyChanged, func() { rig.Must(s.Client.SetPolicy(ctx, "f", policy)) }},
		{contracts.CanaryCaseAdded, func() {
			request := contracts.AddCaseRequest{From: s.call(s.Client, 3).ID}
			if added := rig.Must(s.Client.AddCase(ctx, "f", request)); added.EndedCanary != started.ID {
				t.Errorf("got %+v", added)
			}
		}},
		{contracts.CanaryMoved, func() { s.Outcomes(s.StartMoveTo("patient", "Tokyo")) }},
	} {
		started = s.begin(fmt.Sprint(equal, "# ", i), 50)
		s.reachCanary(other) // so that it remembers the tool with its canary
		change.make()
		for range 6 {
			if r := s.call(other, 2); r.Canary != "" {
				t.Fatalf("after %s, the canary served %+v", change.cause, r)
			}
		}
		s.expectEnded(started.ID, change.cause)
	}
	s.begin(equal+"# running", 10)
	rig.Must(integrity.Check(ctx, s.Config.Store.(storage.Walker), refserver.RecordKinds(), func(d integrity.Damage) {
		t.Errorf("%+v", d)
	}))
}

func TestWithdrawingAChildEndsOnlyTheCanariesThatRestOnIt(t *testing.T) {
	s := start(t)
	leaf := s.ShipChain()
	started := s.begin(rig.Calling("middle"), 10)
	s.Revoke(qilbeetest.Ship(t, s.Client, "unrelated", rig.Double, rig.Two))
	if s.canaries().Running == nil {
		t.Fatal("another tool's revocation ended it")
	}
	rig.Must(s.Client.Archive(t.Context(), "middle"))
	s.expectEnded(started.ID, contracts.CanaryArchived)
	started = s.begin(rig.Calling("leaf"), 10)
	s.Revoke(leaf)
	s.expectEnded(started.ID, contracts.CanaryRevoked)
}

func TestAScopesPolicyEndsACanaryThatStartsWhileItIsSet(t *testing.T) {
	r, store := rig.StartInterposed(t, "scope_policy")
	s := scene{r}
	request := s.request(equal, 10)
	store.Step.Store(new(func() { rig.Must(s.Client.StartCanary(t.Context(), "f", "c", request)) }))
	rig.Must(s.Client.SetPolicy(t.Context(), "", contracts.PolicySpec{Rule: contracts.RuleSuite, SafetySignals: true}))
	s.expectEnded("c", contracts.CanaryPolicyChanged)
}

func TestAStartThatLosesToAPublishSaysSo(t *testing.T) {
	r, store := rig.StartInterposed(t, "canary")
	s := scene{r}
	request := s.request(equal, 10)
	store.Step.Store(new(func() { rig.Must(s.Client.Publish(t.Context(), "f", request.PublishRequest)) }))
	s.ExpectRefusal(contracts.AlreadyPublished)(s.Client.StartCanary(t.Context(), "f", "c", request))
}

func TestTheReleaseServesWhatTheCanaryCannot(t *testing.T) {
	s := start(t)
	grant := contracts.GrantRequest{
		Secrets:  []string{"TOKEN"},
		Bindings: map[string]contracts.SecretBinding{"TOKEN": {Raw: true}},
	}
	rig.Must(s.Client.SetSecret(t.Context(), "TOKEN", "a secret value"))
	rig.Must(s.Client.Grant(t.Context(), "f", grant))
	proposal := rig.Proposal(equal, rig.Two)
	proposal.Push.Secrets = grant.Secrets
	request := contracts.CanaryRequest{Percent: 50}
	request.Decision = s.Decide(proposal, contracts.VerdictAccepted).ID
	rig.Must(s.Client.StartCanary(t.Context(), "f", "c", request))
	s.reachCanary(s.Client)
	rig.Must(s.Client.Grant(t.Context(), "f", contracts.GrantRequest{Secrets: grant.Secrets, Withdraw: true}))
	for range 16 {
		if r := s.call(s.Client, 2); r.Canary != "" || r.State != contracts.StateSucceeded {
			t.Fatalf("the receipt is %+v", r)
		}
	}
}

func TestARecoveredCallKeepsItsCanary(t *testing.T) {
	s := start(t)
	started := s.begin(equal, 50)
	in := contracts.Namespace{Tenant: "operator", Scope: "default"}
	stored := rig.Must(callstore.Invocations.Find(t.Context(), s.Config.Store, in, s.reachCanary(s.Client).ID)).Value
	got := rig.Must(invocation.Recover(stored.Ticket(), stored.Memo(), stored.Executor, stored.PublicKey))
	if got.Canary != started.ID || got.Artifact != started.Artifact || got.Release != 1 {
		t.Errorf("it was recovered as %+v", got)
	}
}

func TestACanaryWhoseCountsAreDamagedIsStopped(t *testing.T) {
	s := start(t)
	started := s.begin(equal, 10)
	s.Damage("canary", "f/"+started.ID, `[]`)
	s.call(s.Client, 2)
	sandboxtest.Eventually(t, "it has ended", func() bool { return s.canaries().Running == nil })
	s.expectEnded(started.ID, contracts.CanaryStopped)
}
