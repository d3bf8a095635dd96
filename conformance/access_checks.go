package conformance

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

func crossTenantDenial(t *checker) {
	first := t.install()
	t.start("held", scripted.Hold)
	stranger := t.stranger
	for _, a := range []answer{
		stranger.status("held"), stranger.cancel("held"), stranger.call("theirs", ""),
		stranger.rollback(0), stranger.revoke(first), stranger.resolve("held"),
		stranger.get("~/tools/tool"), stranger.get("~/tools/tool/artifacts/" + string(first.Artifact)),
		stranger.get("~/evaluations/" + first.Decision),
		stranger.publishWith(contracts.PublishRequest{Decision: first.Decision}),
	} {
		a.refused(contracts.NotFound)
	}
	key := t.key("agent", contracts.CanRead)
	stranger.revokeKey(key).refused(contracts.NotFound)
	stranger.call("held", scripted.Hold).refused(contracts.NotFound)
	stranger.get("~/tools/tool/releases").refused(contracts.NotFound)
	for _, list := range []string{"GET ~/tools", "GET ~/invocations", "GET ~/usage"} {
		t.require(len(items[json.RawMessage](stranger.send(list, nil))) == 0, "another tenant's %s is not empty", list)
	}
	for _, list := range []string{"GET /v1/keys?limit=1000", "GET /v1/audit?limit=1000"} {
		a := stranger.send(list, nil)
		t.require(a.accepted() && !bytes.Contains(a.body, []byte(key.keyID)),
			"%s, which is a refusal or shows another tenant's key", a)
	}
	t.as("").status("held").refused(contracts.Unauthenticated)
	t.as("not-a-key").status("held").refused(contracts.Unauthenticated)

	t.dispatched("theirs", 0)
	t.executor.Finish("held")
	t.require(!t.settles("held", contracts.StateSucceeded).CancelRequested, "another tenant's cancel was recorded")
}

func separateCapabilities(t *checker) {
	t.install()
	proposal := t.proposal(scripted.Source{Revision: "second"})
	accepted := t.accepts(proposal)
	spare := t.rejects(t.proposal(revision("base", scripted.Wrong)))
	t.admin.succeeds("done")
	allBut := func(missing ...contracts.Capability) []contracts.Capability {
		return filter(contracts.Capabilities(), func(c contracts.Capability) bool {
			return c != contracts.CanExecutorAdmin && !slices.Contains(missing, c)
		})
	}

	for _, rule := range []struct {
		needed contracts.Capability
		act    func(caller) answer
	}{
		{contracts.CanRead, func(c caller) answer { return c.get("~/tools/tool") }},
		{contracts.CanDevelop, func(c caller) answer { return c.push(tool, *proposal.Push) }},
		{contracts.CanEvaluate, func(c caller) answer { return c.evaluate(contracts.EvaluationRequest{Tool: tool}) }},
		{contracts.CanPublish, func(c caller) answer { return c.publish(accepted) }},
		{contracts.CanPublish, func(c caller) answer { return c.rollback(1) }},
		{contracts.CanPublish, func(c caller) answer { return c.revoke(contracts.Release{Artifact: spare.Candidate}) }},
		{contracts.CanInvoke, func(c caller) answer { return c.call("call", "") }},
		// The call is another subject's.
		{contracts.CanResolve, func(c caller) answer { return c.cancel("done") }},
		{contracts.CanResolve, func(c caller) answer { return c.resolve("done") }},
	} {
		rule.act(t.key("agent", allBut(rule.needed)...)).refused(contracts.Forbidden)
		a := rule.act(t.key("agent", rule.needed))
		t.require(a.accepted(), "with only %s, %s", rule.needed, a)
	}
	t.key("agent", contracts.CanInvoke).status("done").refused(contracts.Forbidden)

	grant := contracts.Grant{
		Subject:      "agent",
		Scopes:       []string{contracts.AllScopes},
		Capabilities: allBut(contracts.CanTenantAdmin),
	}
	nonAdmin := t.as(must[contracts.IssuedKey](t.admin.send("PUT /v1/keys/"+t.name(), grant)).Token)
	profile := contracts.ProfileRequest{Spec: contracts.ProfileSpec{Runtime: scripted.NewRuntime()}}
	executor := contracts.ExecutorRequest{URL: t.executorsURL, Credential: "none", PublicKey: t.executor.PublicKey()}
	for _, a := range []answer{
		nonAdmin.send("PUT /v1/keys/"+t.name(), grant),
		t.admin.send("PUT /v1/tenants/"+t.name(), nil),
		t.admin.send("PUT /v1/profiles/"+t.name(), profile),
		t.admin.send("PUT /v1/executors/"+t.name(), executor),
	} {
		a.refused(contracts.Forbidden)
	}
	t.key("agent", allBut()...).get("/v1/scopes/elsewhere/tools").refused(contracts.Forbidden)
}
