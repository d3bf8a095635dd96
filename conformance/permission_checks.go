package conformance

import (
	"bytes"
	"maps"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

// draft calls an artifact that need not be released.
func (c caller) draft(id string, artifact contracts.Artifact) answer {
	request := c.t.request(id, "")
	request.Draft = artifact.Digest
	return c.put(id, request)
}

func noSelfPromotion(t *checker) {
	t.install()
	author := t.key("author", contracts.CanDevelop, contracts.CanEvaluate, contracts.CanPublish)
	networked := t.grantNetwork("other")
	roomy := t.createProfile(contracts.ProfileSpec{Limits: contracts.Limits{WallMS: contracts.MaxLimits().WallMS}})
	for _, widen := range []func(*contracts.PushRequest){
		func(p *contracts.PushRequest) { p.Profile = networked },
		func(p *contracts.PushRequest) { p.Profile = roomy },
		func(p *contracts.PushRequest) { p.Hosts = []string{"host.invalid"} },
		func(p *contracts.PushRequest) { p.Secrets = []string{"TOKEN"} },
	} {
		push := *t.proposal(scripted.Source{Revision: "wider"}).Push
		widen(&push)
		author.push(tool, push).refused(contracts.NotGranted)
		t.admin.push(tool, push).refused(contracts.NotGranted)
		push.Grant = true
		author.push(tool, push).refused(contracts.Forbidden)
	}
	greedy := *t.proposal(scripted.Source{Secrets: []string{"TOKEN"}}).Push
	greedy.Grant = true
	t.admin.push(tool, greedy).refused(contracts.NotGranted)
	anyHost := contracts.GrantRequest{Hosts: []string{"host.invalid"}}
	t.admin.send("POST ~/tools/tool/grants", anyHost).refused(contracts.Forbidden)
	t.stranger.send("POST ~/tools/tool/grants", contracts.GrantRequest{Profile: networked}).refused(contracts.NotFound)

	t.profile = networked
	t.grant(tool, contracts.GrantRequest{Profile: networked})
	proposal := t.proposal(scripted.Source{Revision: "wider"})
	author.draft("tried", must[contracts.Artifact](author.push(tool, *proposal.Push))).refused(contracts.NotGranted)
	proposal.LiveEval = true
	author.evaluate(proposal).refused(contracts.Forbidden)
	proposal.LiveEval = false
	t.unused("tried")

	t.setPolicy(liveEvalPolicy)
	must[contracts.Release](author.publish(t.awaitDecision(author.startEvaluation(proposal).ID)))
	t.admin.succeeds("granted")
	t.grant(tool, contracts.GrantRequest{Profile: networked, Withdraw: true})
	t.admin.call("withdrawn", "").refused(contracts.NotGranted)
	t.unused("withdrawn")
}

func secretsFollowGrants(t *checker) {
	t.install()
	given := func(tag string, want map[string]string) {
		dispatches := t.executor.Received(tag)
		t.require(len(dispatches) > 0, "%s was not dispatched", tag)
		for _, d := range dispatches {
			t.require(maps.Equal(d.Secrets, want), "%s was given the secrets %v; want %v", tag, d.Secrets, want)
		}
	}
	t.setSecret("TOKEN", "first-value")
	t.setSecret("OTHER", "other-value")
	t.grant(tool, contracts.GrantRequest{Secrets: []string{"TOKEN", "OTHER"}})
	proposal := t.proposal(scripted.Source{Revision: "trusted"}, "sealed")
	proposal.Push.Secrets = []string{"TOKEN"}
	t.release(proposal)
	given("sealed", nil)

	for _, value := range []string{"first-value", "second-value"} {
		t.setSecret("TOKEN", value)
		t.admin.succeeds(value[:5])
		given(value[:5], map[string]string{"TOKEN": value})
	}

	t.setPolicy(liveEvalPolicy)
	proposal = t.proposal(scripted.Source{Revision: "live"}, "live")
	proposal.Push.Secrets = []string{"TOKEN"}
	t.accepts(proposal)
	given("live", map[string]string{"TOKEN": "second-value"})
	t.admin.draft("tried", t.pushed(*proposal.Push)).is(contracts.StateSucceeded)
	given("tried", nil)

	paths := []string{"~/secrets", "~/tools/tool", "~/tools/tool/artifacts", "~/invocations/first", "/v1/audit"}
	for _, path := range paths {
		a := t.admin.get(path)
		t.require(a.accepted() && !bytes.Contains(a.body, []byte("-value")),
			"%s; want an answer with no secret in it", a)
	}
	t.grant(tool, contracts.GrantRequest{Secrets: []string{"TOKEN"}, Withdraw: true})
	t.admin.call("withdrawn", "").refused(contracts.NotGranted)
}
