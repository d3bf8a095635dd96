package conformance

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

// installWithHost releases a tool that has a host, under a policy with no live_eval.
func (t *checker) installWithHost() { t.installWith(func() { t.profile = t.grantNetwork(tool) }) }

// ticketing has a read, and then a request with an effect, which gets a status.
func ticketing(status int) contracts.Conditions {
	exchange := func(method string, status int) contracts.Exchange {
		return contracts.Exchange{
			Request:  contracts.ExchangeRequest{Method: method, URL: "https://" + unusedHost + "/tickets"},
			Response: contracts.ExchangeResponse{Status: status},
		}
	}
	return contracts.Conditions{
		HTTP: []contracts.Exchange{exchange("GET", 200), exchange("POST", status)},
		Now:  time.Date(2027, 1, 15, 9, 0, 0, 0, time.UTC),
	}
}

// requesting is a revision that makes some requests on a tag, which has a case for each of the conditions.
func (t *checker) requesting(
	tag string, requests scripted.Requests, conditions ...contracts.Conditions,
) contracts.EvaluationRequest {
	proposal := t.proposal(scripted.Source{Revision: t.name(), Requests: map[string]scripted.Requests{tag: requests}})
	for _, given := range conditions {
		c := t.cases(tag)[0]
		c.Conditions = given
		proposal.Cases = append(proposal.Cases, c)
	}
	return proposal
}

// everyDispatch requires that a tag was dispatched, and always in some way.
func (t *checker) everyDispatch(tag, what string, is func(executor.Dispatch) bool) {
	dispatches := t.executor.Received(tag)
	t.require(len(dispatches) > 0, "%s was not dispatched", tag)
	for _, d := range dispatches {
		t.require(is(d), "the dispatch of %s is %s; want %s", tag, t.encode(d), what)
	}
}

func (t *checker) playedBack(tag string, want contracts.Conditions) {
	t.everyDispatch(tag, "the conditions "+string(t.encode(want)), func(d executor.Dispatch) bool {
		return bytes.Equal(t.encode(d.Conditions), t.encode(want)) && !d.Record && len(d.Secrets) == 0
	})
}

func casesArePlayedBack(t *checker) {
	t.installWithHost()
	t.playedBack("base", contracts.Conditions{HTTP: []contracts.Exchange{}})
	t.setPolicy(liveEvalPolicy)
	t.release(t.requesting("ticket", scripted.Requests{Answered: []int{1}}, ticketing(201), ticketing(500)))
	for _, d := range t.executor.Received("ticket") {
		t.require(len(d.Conditions.HTTP) == 2, "a case with http was dispatched as %s", t.encode(d))
	}
	held := must[contracts.Tool](t.admin.get("~/tools/tool")).Cases
	t.require(held == 3, "the tool holds %d cases; want 3, since two differ only in their exchanges", held)

	malformed := ticketing(201)
	malformed.HTTP[1].Request.URL = "/tickets"
	t.admin.evaluate(t.requesting("malformed", scripted.Requests{}, malformed)).refused(contracts.InvalidCases)
}

func effectsArePartOfTheAnswer(t *checker) {
	t.installWithHost()
	for _, wrong := range []scripted.Requests{
		{Answered: []int{0}},
		{Answered: []int{1, 1}},
		{Answered: []int{1}, Unexpected: true},
	} {
		t.rejects(t.requesting("ticket", wrong, ticketing(201)))
	}
	t.decide(t.requesting("ticket", scripted.Requests{Unreported: true}, ticketing(201)), contracts.VerdictIncomplete)
	t.accepts(t.requesting("ticket", scripted.Requests{Answered: []int{0, 1}}, ticketing(201)))
	t.playedBack("ticket", ticketing(201))
}

func childrenShareTheExchanges(t *checker) {
	t.installWithHost()
	t.release(t.requesting("leaf", scripted.Requests{Answered: []int{1}}))
	t.profile = t.createProfile(contracts.ProfileSpec{})
	calling := func(times int) contracts.EvaluationRequest {
		proposal := t.composite("top", tool)
		input := scripted.Input{Tag: "top", Children: slices.Repeat([]scripted.Step{t.leaf("leaf", "")}, times)}
		proposal.Cases = []contracts.Case{{Input: t.encode(input), Conditions: ticketing(201), Succeeds: true}}
		return proposal
	}
	t.rejects(calling(0))
	t.rejects(calling(2))
	t.accepts(calling(1))
	t.playedBack("leaf", ticketing(201))
}

func secretsAreBound(t *checker) {
	t.installWithHost()
	t.setSecret("TOKEN", "first-value")
	t.grant(tool, contracts.GrantRequest{Secrets: []string{"TOKEN"}})
	needing := func(tag string) contracts.EvaluationRequest {
		proposal := t.proposal(scripted.Source{Revision: t.name()}, tag)
		proposal.Push.Secrets, proposal.Push.NoInherit = []string{"TOKEN"}, true
		return proposal
	}
	bound := func(tag, value string) {
		t.everyDispatch(tag, "only a bound secret, with the value "+value, func(d executor.Dispatch) bool {
			secret := d.Bound["TOKEN"]
			if len(d.Artifact.Secrets) == 0 { // the baseline's
				return len(d.Secrets)+len(d.Bound) == 0
			}
			return len(d.Secrets) == 0 && secret.Value == value && slices.Equal(secret.Hosts, []string{unusedHost})
		})
	}
	t.release(needing("case"))
	bound("case", "")
	t.setSecret("TOKEN", "second-value")
	t.admin.succeeds("rotated")
	bound("rotated", "second-value")

	author := t.key("author", contracts.CanDevelop, contracts.CanEvaluate, contracts.CanPublish)
	raw := map[string]contracts.SecretBinding{"TOKEN": {Raw: true}}
	greedy := *needing("greedy").Push
	greedy.Bindings = raw
	author.push(tool, greedy).refused(contracts.NotGranted)
	greedy.Grant = true
	author.push(tool, greedy).refused(contracts.Forbidden)
	t.profile = t.createProfile(contracts.ProfileSpec{})
	t.release(needing("hostless"))
	t.admin.succeeds("no-hosts")
	t.everyDispatch("no-hosts", "no raw secret", func(d executor.Dispatch) bool { return len(d.Secrets) == 0 })

	t.grant(tool, contracts.GrantRequest{Secrets: []string{"TOKEN"}, Bindings: raw})
	t.admin.succeeds("raw")
	t.everyDispatch("raw", "the raw secret", func(d executor.Dispatch) bool {
		return maps.Equal(d.Secrets, map[string]string{"TOKEN": "second-value"})
	})
}

func recordingTakesAnAdministrator(t *checker) {
	t.installWithHost()
	draft := t.pushed(*t.proposal(scripted.Source{Revision: "draft"}).Push)
	recording := func(id string) contracts.CallRequest {
		request := t.request(id, "")
		request.Draft, request.Record = draft.Digest, true
		return request
	}
	t.key("author", contracts.CanDevelop).put("refused", recording("refused")).refused(contracts.Forbidden)
	t.unused("refused")
	receipt := t.admin.put("recorded", recording("recorded")).is(contracts.StateSucceeded)
	t.require(receipt.Recording != nil, "the receipt has no recording: %s", t.encode(receipt))
	t.everyDispatch("recorded", "a real call that is recorded", func(d executor.Dispatch) bool {
		return d.Record && d.Conditions.HTTP == nil && !d.Conditions.Now.IsZero()
	})
	t.admin.draft("after", draft).refused(contracts.NotGranted)
}

func anUnknownCallListsItsRequests(t *checker) {
	t.installWithHost()
	lists := func(receipt contracts.Receipt) bool {
		return receipt.Hosts != nil && slices.Equal(receipt.Hosts.Requests, []contracts.SentRequest{scripted.Sent()})
	}
	t.start("lost", scripted.Lose)
	t.eventually("the receipt lists the request", func() bool { return lists(t.admin.status("lost").receipt()) })
	t.staysUnknown("lost")
	resolved := t.admin.resolve("lost").receipt()
	t.require(lists(resolved), "the resolved call is %s; want it to list the request", t.encode(resolved))
}

// pythonPlayback contacts nothing: its host does not exist.
func pythonPlayback(t *checker) {
	const source = `import os, time, urllib.request
def tool():
    request = urllib.request.Request("https://%s/tickets", method="POST")
    return [urllib.request.urlopen(request).status, time.time(), os.environ["TOKEN"]]
`
	t.runtime = t.pushed(*pythonProposal(interpreter).Push).Runtime
	profile := t.grantNetwork(tool)
	t.setSecret("TOKEN", "first-value")
	t.grant(tool, contracts.GrantRequest{Secrets: []string{"TOKEN"}})
	proposal := pythonProposal(fmt.Sprintf(source, unusedHost))
	proposal.Push.Profile, proposal.Push.Secrets = profile, []string{"TOKEN"}
	conditions := ticketing(201)
	expected := t.encode([]any{201, conditions.Now.Unix(), contracts.SecretPlaceholder("TOKEN")})
	proposal.Cases = []contracts.Case{{Input: []byte("{}"), Conditions: conditions, Expected: expected}}
	t.accepts(proposal)
	proposal.Cases[0].HTTP = conditions.HTTP[:1]
	t.rejects(proposal)
}
