package conformance

import (
	"bytes"
	"maps"
	"net/http"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

func (a answer) notGranted() { a.refused(http.StatusForbidden, contracts.NotGranted) }

func (c caller) push(name string, request contracts.PushRequest) answer {
	return c.persist("POST ~/tools/"+name+"/artifacts", request)
}

// draft calls an artifact that need not be released.
func (c caller) draft(id string, artifact contracts.Artifact) answer {
	request := c.t.request(id, "")
	request.Draft = artifact.Digest
	return c.put(id, request)
}

func noSelfPromotion(t *trial) {
	t.install(false)
	author, _ := t.key("author", contracts.CanDevelop, contracts.CanEvaluate, contracts.CanPublish)
	networked, roomy := t.openNetwork("other"), t.createProfile(
		contracts.ProfileSpec{Limits: contracts.Limits{WallMS: contracts.MaxLimits().WallMS}},
	)
	for _, widen := range []func(*contracts.PushRequest){
		func(p *contracts.PushRequest) { p.Profile = networked },
		func(p *contracts.PushRequest) { p.Profile = roomy },
		func(p *contracts.PushRequest) { p.Hosts = []string{"host.invalid"} },
		func(p *contracts.PushRequest) { p.Secrets = []string{"TOKEN"} },
	} {
		push := *t.proposal(scripted.Source{Revision: "wider"}).Push
		widen(&push)
		author.push(tool, push).notGranted()
		t.owner().push(tool, push).notGranted()
		push.Grant = true
		author.push(tool, push).refused(http.StatusForbidden, contracts.Forbidden)
	}
	greedy := *t.proposal(scripted.Source{Secrets: []string{"TOKEN"}}).Push
	greedy.Grant = true
	t.owner().push(tool, greedy).notGranted()
	t.owner().send("POST ~/tools/tool/grants", contracts.GrantRequest{Hosts: []string{"host.invalid"}}).refused(
		http.StatusForbidden, contracts.Forbidden,
	)
	t.as(t.stranger).send("POST ~/tools/tool/grants", contracts.GrantRequest{Profile: networked}).refused(
		http.StatusNotFound, contracts.NotFound,
	)

	t.profile = networked
	t.grant(tool, contracts.GrantRequest{Profile: networked})
	proposal := t.proposal(scripted.Source{Revision: "wider"})
	author.draft("tried", must[contracts.Artifact](t, author.push(tool, *proposal.Push))).notGranted()
	author.evaluate(proposal).notGranted()
	t.unused("tried")

	must[contracts.PolicyStatus](
		t, t.owner().send("PUT ~/tools/tool/policy", contracts.PolicySpec{Rule: contracts.RuleSuite, LiveEval: true}),
	)
	must[contracts.Release](
		t, author.publish(t.awaitDecision(must[contracts.Evaluation](t, author.evaluate(proposal)).ID)),
	)
	t.owner().call("granted", "").is(contracts.StateSucceeded)
	t.grant(tool, contracts.GrantRequest{Profile: networked, Withdraw: true})
	t.owner().call("withdrawn", "").notGranted()
	t.unused("withdrawn")
}

func secretsFollowGrants(t *trial) {
	t.install(false)
	set := func(name, value string) {
		must[contracts.Secret](t, t.owner().send("PUT ~/secrets/"+name, contracts.SecretRequest{Value: value}))
	}
	given := func(tag string, want map[string]string) {
		dispatches := t.executor.Received(tag)
		t.require(len(dispatches) > 0, "%s was not dispatched", tag)
		for _, d := range dispatches {
			t.require(maps.Equal(d.Secrets, want), "%s was given the secrets %v; want %v", tag, d.Secrets, want)
		}
	}
	set("TOKEN", "first-value")
	set("OTHER", "other-value")
	t.grant(tool, contracts.GrantRequest{Secrets: []string{"TOKEN", "OTHER"}})
	proposal := t.proposal(scripted.Source{Revision: "trusted"}, "sealed")
	proposal.Push.Secrets = []string{"TOKEN"}
	must[contracts.Release](t, t.owner().publish(t.decide(proposal, contracts.VerdictAccepted)))
	given("sealed", nil)

	for _, value := range []string{"first-value", "second-value"} {
		set("TOKEN", value)
		t.owner().call(value[:5], "").is(contracts.StateSucceeded)
		given(value[:5], map[string]string{"TOKEN": value})
	}

	must[contracts.PolicyStatus](
		t, t.owner().send("PUT ~/tools/tool/policy", contracts.PolicySpec{Rule: contracts.RuleSuite, LiveEval: true}),
	)
	proposal = t.proposal(scripted.Source{Revision: "live"}, "live")
	proposal.Push.Secrets = []string{"TOKEN"}
	t.decide(proposal, contracts.VerdictAccepted)
	given("live", map[string]string{"TOKEN": "second-value"})
	t.owner().draft("tried", must[contracts.Artifact](t, t.owner().push(tool, *proposal.Push))).is(
		contracts.StateSucceeded,
	)
	given("tried", nil)

	for _, path := range []string{"~/secrets", "~/tools/tool", "~/tools/tool/artifacts", "~/invocations/first", "/v1/audit"} {
		a := t.owner().send("GET "+path, nil)
		t.require(
			a.accepted() && !bytes.Contains(a.body, []byte("-value")), "%s; want an answer with no secret in it", a,
		)
	}
	t.grant(tool, contracts.GrantRequest{Secrets: []string{"TOKEN"}, Withdraw: true})
	t.owner().call("withdrawn", "").notGranted()
}
