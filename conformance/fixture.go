package conformance

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// tool is the name of a check's tool, in the check's own scope.
const tool = "tool"

var open = []contracts.State{contracts.StateRunning, contracts.StateUnknown}

// install gives the check a scripted executor and a profile for it, and releases a first revision.
func (t *trial) install(network bool) (first contracts.Release) {
	t.setUp(func() {
		t.runtime = scripted.NewRuntime()
		t.executor = t.register(scripted.New(t.runtime))
		if t.profile = t.createProfile(contracts.ProfileSpec{}); network {
			t.profile = t.openNetwork(tool)
			must[contracts.PolicyStatus](
				t, t.owner().send("PUT ~/policy", contracts.PolicySpec{Rule: contracts.RuleSuite, LiveEval: true}),
			)
		}
		first = t.ship(scripted.Source{Revision: "first"}, "base")
	})
	return first
}

// createProfile makes a profile of the scripted runtime, and returns its name.
func (t *trial) createProfile(spec contracts.ProfileSpec) string {
	name, request := t.name(), contracts.ProfileRequest{Spec: spec}
	if request.Spec.Runtime = t.runtime; len(spec.Hosts) > 0 {
		request.Tenants = []string{"conformance-" + t.id}
	}
	must[contracts.Profile](t, t.as(t.Token).send("PUT /v1/profiles/"+name, request))
	return name
}

// openNetwork grants a tool a new profile that has a host, which nothing ever contacts.
func (t *trial) openNetwork(name string) (profile string) {
	profile = t.createProfile(contracts.ProfileSpec{Hosts: []string{"host.invalid:443"}})
	t.grant(name, contracts.GrantRequest{Profile: profile})
	return profile
}

func (t *trial) grant(name string, request contracts.GrantRequest) {
	must[contracts.Tool](t, t.owner().send("POST ~/tools/"+name+"/grants", request))
}

func (t *trial) name() string { return "conformance-" + t.id + "-" + strings.ToLower(rand.Text())[:8] }

func (t *trial) register(e *scripted.Executor) *scripted.Executor {
	name, credential := t.name(), rand.Text()
	t.executors.Handle("/"+name+"/", http.StripPrefix("/"+name, e.Handler(credential)))
	must[contracts.Executor](t, t.as(t.Token).send("PUT /v1/executors/"+name, contracts.ExecutorRequest{
		URL: t.executorsURL + "/" + name, Credential: credential, PublicKey: e.PublicKey(),
	}))
	t.cleanUps = append(t.cleanUps, func() {
		t.as(t.Token).send(
			"PUT /v1/executors/"+name+"/state",
			contracts.ExecutorStateRequest{State: contracts.ExecutorRetired, Force: true},
		)
	})
	return e
}

func (t *trial) encode(value any) json.RawMessage {
	encoded, err := strictjson.Marshal(value)
	t.need(err, "encode")
	return encoded
}

// proposal is a revision with a case for each tag, which an ordinary revision passes.
func (t *trial) proposal(source scripted.Source, tags ...string) contracts.EvaluationRequest {
	request := contracts.EvaluationRequest{
		Tool: tool,
		Push: &contracts.PushRequest{Source: string(t.encode(source)), Profile: t.profile},
	}
	for _, tag := range tags {
		request.Cases = append(
			request.Cases,
			contracts.Case{Input: t.encode(scripted.Input{Tag: tag, Value: t.encode(tag)}), Expected: t.encode(tag)},
		)
	}
	return request
}

// revision is a source that takes an action on one tag.
func revision(tag string, action scripted.Action) scripted.Source {
	return scripted.Source{Revision: rand.Text(), On: map[string]scripted.Action{tag: action}}
}

func (c caller) evaluate(request contracts.EvaluationRequest) answer {
	return c.persist("PUT ~/evaluations/"+c.t.name(), request)
}

// decide evaluates a proposal, and requires a verdict.
func (t *trial) decide(request contracts.EvaluationRequest, want contracts.Verdict) contracts.Evaluation {
	e := t.awaitDecision(must[contracts.Evaluation](t, t.owner().evaluate(request)).ID)
	t.require(e.Decision.Verdict == want, "evaluation %s is %s; want %s", e.ID, e.Decision.Verdict, want)
	return e
}

func (t *trial) awaitDecision(id string) (e contracts.Evaluation) {
	t.eventually("evaluation "+id+" has a decision", func() bool {
		e = must[contracts.Evaluation](t, t.owner().send("GET ~/evaluations/"+id+"?wait_ms=1000", nil))
		return e.Decision != nil
	})
	return e
}

func (c caller) publish(e contracts.Evaluation) answer {
	return c.send("POST ~/tools/"+e.Tool+"/releases", contracts.PublishRequest{Decision: e.ID})
}

func (t *trial) ship(source scripted.Source, tags ...string) contracts.Release {
	return must[contracts.Release](
		t, t.owner().publish(t.decide(t.proposal(source, tags...), contracts.VerdictAccepted)),
	)
}

func (c caller) rollback(to int) answer {
	return c.send("PUT ~/tools/tool/rollbacks/"+c.t.name(), contracts.RollbackRequest{To: to})
}

func (c caller) revoke(release contracts.Release) answer {
	return c.send(
		"POST ~/tools/tool/revocations",
		contracts.RevokeRequest{Artifact: string(release.Artifact), Reason: "conformance"},
	)
}

// key issues a key for the check's scope, and returns it with its ID.
func (t *trial) key(subject string, can ...contracts.Capability) (caller, string) {
	issued := must[contracts.IssuedKey](
		t,
		t.owner().send(
			"PUT /v1/keys/"+t.name(), contracts.Grant{Subject: subject, Scopes: []string{t.scope}, Capabilities: can},
		),
	)
	return t.as(issued.Token), issued.ID
}

// request is a call whose tag and value are its ID. It waits for its end, unless it is held.
func (t *trial) request(id string, do scripted.Action) contracts.CallRequest {
	request := contracts.CallRequest{
		Tool:   tool,
		Input:  t.encode(scripted.Input{Tag: id, Do: do, Value: t.encode(id)}),
		WaitMS: new(t.Patience.Milliseconds()),
	}
	if do == scripted.Hold {
		return hurried(request)
	}
	return request
}

func hurried(request contracts.CallRequest) contracts.CallRequest {
	request.WaitMS = new(int64(0))
	return request
}

func (c caller) put(id string, request contracts.CallRequest) answer {
	return c.persist("PUT ~/invocations/"+id, request)
}

func (c caller) call(id string, do scripted.Action) answer { return c.put(id, c.t.request(id, do)) }

func (c caller) status(id string) answer { return c.send("GET ~/invocations/"+id, nil) }

func (c caller) cancel(id string) answer {
	return c.send("POST ~/invocations/"+id+"/cancel?wait_ms=0", nil)
}

// start makes a call without waiting for its end, and returns once its dispatch has arrived.
func (t *trial) start(id string, do scripted.Action) {
	t.owner().put(id, hurried(t.request(id, do))).receipt()
	t.eventually(id+" is dispatched", func() bool { return len(t.executor.Received(id)) > 0 })
}

// settles requires that a call becomes final, in a state.
func (t *trial) settles(id string, want contracts.State) contracts.Receipt {
	var a answer
	t.eventually(id+" is final", func() bool {
		a = t.owner().persist("GET ~/invocations/"+id+"?wait_ms=1000", nil)
		return a.receipt().State.Final()
	})
	return a.is(want)
}

// staysUnknown requires that a call is pending_or_unknown, and is so still after
// its executor has been asked twice more, and so has been heard at least once.
func (t *trial) staysUnknown(id string) {
	before, _ := t.executor.Questions(id)
	t.eventually(id+" is pending_or_unknown, and its executor is asked after it", func() bool {
		asked, _ := t.executor.Questions(id)
		heard := asked >= before+2
		return t.owner().status(id).is(open...).State == contracts.StateUnknown && heard
	})
}

// awaitFence requires that the target asks for a call to be fenced, with nobody asking after it.
func (t *trial) awaitFence(id string) {
	t.eventually("its executor is asked to fence "+id, func() bool {
		_, fenced := t.executor.Questions(id)
		return fenced
	})
}

func (t *trial) dispatched(id string, want int) {
	got := len(t.executor.Received(id))
	t.require(got == want, "%s was dispatched %d times; want %d", id, got, want)
}

// unused requires that an ID was neither reserved nor dispatched.
func (t *trial) unused(id string) {
	t.owner().status(id).refused(http.StatusNotFound, contracts.NotFound)
	t.dispatched(id, 0)
}

func (t *trial) same(first, again contracts.Receipt) {
	t.require(
		reflect.DeepEqual(first, again), "a final receipt changed from %s to %s", t.encode(first), t.encode(again),
	)
}

func (t *trial) outputs(receipt contracts.Receipt, want string) {
	t.require(
		strictjson.Equal(receipt.Output, []byte(want), 0), "the output of %s is %s; want %s", receipt.ID,
		receipt.Output, want,
	)
}

func numbered(prefix string, i int) string { return fmt.Sprint(prefix, "-", i) }
