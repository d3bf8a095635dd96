package conformance

import (
	"bytes"
	"net/http"
	"slices"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

func crossTenantDenial(t *trial) {
	first := t.install(false)
	t.start("held", scripted.Hold)
	stranger := t.as(t.stranger)
	for _, a := range []answer{
		stranger.status("held"), stranger.cancel("held"), stranger.call("theirs", ""), stranger.rollback(0), stranger.revoke(first),
		stranger.send("POST ~/invocations/held/resolve", contracts.ResolveRequest{Reason: "conformance"}),
		stranger.send("GET ~/tools/tool", nil), stranger.send("GET ~/tools/tool/artifacts/"+string(first.Artifact), nil),
		stranger.send("GET ~/evaluations/"+first.Decision, nil),
		stranger.send("POST ~/tools/tool/releases", contracts.PublishRequest{Decision: first.Decision}),
	} {
		a.refused(http.StatusNotFound, contracts.NotFound)
	}
	t.require(len(must[contracts.Page[contracts.Tool]](t, stranger.send("GET ~/tools", nil)).Items) == 0, "another tenant lists the tool")
	t.as("").status("held").refused(http.StatusUnauthorized, contracts.Unauthenticated)
	t.as("not-a-key").status("held").refused(http.StatusUnauthorized, contracts.Unauthenticated)

	t.dispatched("theirs", 0)
	t.executor.Finish("held")
	t.require(!t.settles("held", contracts.StateSucceeded).CancelRequested, "another tenant's cancel was recorded")
}

func separateCapabilities(t *trial) {
	t.install(false)
	proposal := t.proposal(scripted.Source{Revision: "second"})
	accepted := t.decide(proposal, contracts.VerdictAccepted)
	t.owner().call("done", "").is(contracts.StateSucceeded)
	all := slices.DeleteFunc(contracts.Capabilities(), func(c contracts.Capability) bool { return c == contracts.CanExecutorAdmin })

	for needed, act := range map[contracts.Capability]func(caller) answer{
		contracts.CanRead:     func(c caller) answer { return c.send("GET ~/tools/tool", nil) },
		contracts.CanDevelop:  func(c caller) answer { return c.persist("POST ~/tools/tool/artifacts", proposal.Push) },
		contracts.CanEvaluate: func(c caller) answer { return c.evaluate(contracts.EvaluationRequest{Tool: tool}) },
		contracts.CanPublish:  func(c caller) answer { return c.publish(accepted) },
		contracts.CanInvoke:   func(c caller) answer { return c.call("call", "") },
		contracts.CanResolve: func(c caller) answer {
			return c.send("POST ~/invocations/done/resolve", contracts.ResolveRequest{Reason: "conformance"})
		},
	} {
		without, _ := t.key("agent", slices.DeleteFunc(slices.Clone(all), func(c contracts.Capability) bool { return c == needed })...)
		act(without).refused(http.StatusForbidden, contracts.Forbidden)
		with, _ := t.key("agent", needed)
		a := act(with)
		t.require(a.accepted(), "with only %s, %s", needed, a)
	}
	confined, _ := t.key("agent", all...)
	confined.send("GET /v1/scopes/elsewhere/tools", nil).refused(http.StatusForbidden, contracts.Forbidden)
}

func revocationIsImmediate(t *trial) {
	first := t.install(false)
	second := t.ship(scripted.Source{Revision: "second"})
	agent, key := t.key("agent", contracts.CanInvoke)
	everywhere := func(step func(c caller, id string)) {
		for _, gateway := range t.gateways() {
			step(caller{t, gateway.url, agent.token}, t.name())
		}
	}
	// A gateway that caches has now had its chance to.
	everywhere(func(c caller, id string) { c.call(id, "").is(contracts.StateSucceeded) })

	must[contracts.Tool](t, t.owner().revoke(second))
	everywhere(func(c caller, id string) {
		c.call(id, "").refused(http.StatusConflict, contracts.ArtifactRevoked)
		t.unused(id)
	})
	must[contracts.Release](t, t.owner().rollback(first.Number))
	t.owner().rollback(second.Number).refused(http.StatusConflict, contracts.ArtifactRevoked)
	t.owner().evaluate(contracts.EvaluationRequest{Tool: tool, Artifact: string(second.Artifact)}).refused(http.StatusConflict, contracts.ArtifactRevoked)

	must[contracts.Key](t, t.owner().send("POST /v1/keys/"+key+"/revoke", nil))
	everywhere(func(c caller, id string) { c.call(id, "").refused(http.StatusUnauthorized, contracts.Unauthenticated) })
}

// hiddenCasesStayHidden lets a server refuse hidden cases, which keeps them hidden too.
func hiddenCasesStayHidden(t *trial) {
	const secret = "hidden-input"
	t.install(false)
	proposal := t.proposal(revision(secret, scripted.Wrong), secret)
	proposal.Cases[0].Hidden = true
	started := t.owner().evaluate(proposal)
	if !started.accepted() {
		started.refused(http.StatusUnprocessableEntity, contracts.InvalidCases)
		t.dispatched(secret, 0)
		return
	}
	id := t.awaitDecision(must[contracts.Evaluation](t, started).ID).ID
	proposer, _ := t.key("proposer", contracts.CanDevelop, contracts.CanRead, contracts.CanEvaluate)
	for _, request := range []string{"GET ~/evaluations/" + id, "GET ~/evaluations/" + id + "/cases", "GET ~/tools/tool"} {
		a := proposer.send(request, nil)
		t.require(!bytes.Contains(a.body, []byte(secret)), "%s, which shows a hidden case", a)
	}
}
