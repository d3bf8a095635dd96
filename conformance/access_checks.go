package conformance

import (
	"bytes"
	"encoding/json"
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
	_, key := t.key("agent", contracts.CanRead)
	stranger.send("POST /v1/keys/"+key+"/revoke", nil).refused(http.StatusNotFound, contracts.NotFound)
	stranger.call("held", scripted.Hold).refused(http.StatusNotFound, contracts.NotFound)
	stranger.send("GET ~/tools/tool/releases", nil).refused(http.StatusNotFound, contracts.NotFound)
	for _, list := range []string{"GET ~/tools", "GET ~/invocations", "GET ~/usage"} {
		t.require(
			len(must[contracts.Page[json.RawMessage]](t, stranger.send(list, nil)).Items) == 0,
			"another tenant's %s is not empty", list,
		)
	}
	for _, list := range []string{"GET /v1/keys?limit=1000", "GET /v1/audit?limit=1000"} {
		a := stranger.send(list, nil)
		t.require(
			a.accepted() && !bytes.Contains(a.body, []byte(key)),
			"%s, which is a refusal or shows another tenant's key", a,
		)
	}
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
	spare := t.decide(t.proposal(revision("base", scripted.Wrong)), contracts.VerdictRejected)
	t.owner().call("done", "").is(contracts.StateSucceeded)
	all := slices.DeleteFunc(
		contracts.Capabilities(), func(c contracts.Capability) bool { return c == contracts.CanExecutorAdmin },
	)

	for _, rule := range []struct {
		needed contracts.Capability
		act    func(caller) answer
	}{
		{contracts.CanRead, func(c caller) answer { return c.send("GET ~/tools/tool", nil) }},
		{contracts.CanDevelop, func(c caller) answer { return c.persist("POST ~/tools/tool/artifacts", proposal.Push) }},
		{contracts.CanEvaluate, func(c caller) answer { return c.evaluate(contracts.EvaluationRequest{Tool: tool}) }},
		{contracts.CanPublish, func(c caller) answer { return c.publish(accepted) }},
		{contracts.CanPublish, func(c caller) answer { return c.rollback(1) }},
		{contracts.CanPublish, func(c caller) answer { return c.revoke(contracts.Release{Artifact: spare.Candidate}) }},
		{contracts.CanInvoke, func(c caller) answer { return c.call("call", "") }},
		// The call is another subject's.
		{contracts.CanResolve, func(c caller) answer { return c.cancel("done") }},
		{contracts.CanResolve, func(c caller) answer {
			return c.send("POST ~/invocations/done/resolve", contracts.ResolveRequest{Reason: "conformance"})
		}},
	} {
		without, _ := t.key(
			"agent",
			slices.DeleteFunc(slices.Clone(all), func(c contracts.Capability) bool { return c == rule.needed })...)
		rule.act(without).refused(http.StatusForbidden, contracts.Forbidden)
		with, _ := t.key("agent", rule.needed)
		a := rule.act(with)
		t.require(a.accepted(), "with only %s, %s", rule.needed, a)
	}
	invoker, _ := t.key("agent", contracts.CanInvoke)
	invoker.status("done").refused(http.StatusForbidden, contracts.Forbidden)

	grant := contracts.Grant{
		Subject: "agent",
		Scopes:  []string{contracts.AllScopes},
		Capabilities: slices.DeleteFunc(
			slices.Clone(all), func(c contracts.Capability) bool { return c == contracts.CanTenantAdmin },
		),
	}
	commoner := t.as(must[contracts.IssuedKey](t, t.owner().send("PUT /v1/keys/"+t.name(), grant)).Token)
	for _, a := range []answer{
		commoner.send("PUT /v1/keys/"+t.name(), grant),
		t.owner().send("PUT /v1/tenants/"+t.name(), nil),
		t.owner().send("PUT /v1/profiles/"+t.name(), contracts.ProfileRequest{Spec: contracts.ProfileSpec{Runtime: scripted.NewRuntime()}}),
		t.owner().send("PUT /v1/executors/"+t.name(), contracts.ExecutorRequest{URL: t.executorsURL, Credential: "none", PublicKey: t.executor.PublicKey()}),
	} {
		a.refused(http.StatusForbidden, contracts.Forbidden)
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
	t.owner().evaluate(contracts.EvaluationRequest{Tool: tool, Artifact: string(second.Artifact)}).refused(
		http.StatusConflict, contracts.ArtifactRevoked,
	)

	accepted := t.decide(t.proposal(scripted.Source{Revision: "third"}), contracts.VerdictAccepted)
	must[contracts.Tool](t, t.owner().revoke(contracts.Release{Artifact: accepted.Candidate}))
	t.owner().publish(accepted).refused(http.StatusConflict, contracts.ArtifactRevoked)

	must[contracts.Key](t, t.owner().send("POST /v1/keys/"+key+"/revoke", nil))
	everywhere(func(c caller, id string) { c.call(id, "").refused(http.StatusUnauthorized, contracts.Unauthenticated) })
}
