package conformance

import (
	"reflect"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

var (
	openStates = []contracts.State{contracts.StateRunning, contracts.StateUnknown}
	resolution = contracts.ResolveRequest{Reason: "conformance"}
)

// request is a call whose tag and value are its ID. It waits for its end, unless it is held.
func (t *checker) request(id string, do scripted.Action) contracts.CallRequest {
	request := contracts.CallRequest{
		Tool:   tool,
		Input:  t.encode(scripted.Input{Tag: id, Do: do, Value: t.encode(id)}),
		WaitMS: new(t.Patience.Milliseconds()),
	}
	if do == scripted.Hold {
		return withoutWait(request)
	}
	return request
}

func withoutWait(request contracts.CallRequest) contracts.CallRequest {
	request.WaitMS = new(int64(0))
	return request
}

func (c caller) put(id string, request contracts.CallRequest) answer {
	return c.retry("PUT ~/invocations/"+id, request)
}

func (c caller) call(id string, do scripted.Action) answer { return c.put(id, c.t.request(id, do)) }

// succeeds makes an ordinary call, and requires that it succeeds.
func (c caller) succeeds(id string) contracts.Receipt {
	return c.call(id, "").is(contracts.StateSucceeded)
}

func (c caller) status(id string) answer { return c.get("~/invocations/" + id) }

func (c caller) cancel(id string) answer {
	return c.send("POST ~/invocations/"+id+"/cancel?wait_ms=0", nil)
}

func (c caller) resolve(id string) answer {
	return c.send("POST ~/invocations/"+id+"/resolve", resolution)
}

// start makes a call without waiting for its end, and returns once its dispatch has arrived.
func (t *checker) start(id string, do scripted.Action) {
	t.admin.put(id, withoutWait(t.request(id, do))).receipt()
	t.awaitDispatch(id)
}

func (t *checker) awaitDispatch(tag string) {
	t.eventually(tag+" is dispatched", func() bool { return len(t.executor.Received(tag)) > 0 })
}

// awaitState requires that a call reaches an open state, and does not end first.
func (t *checker) awaitState(id, what string, want contracts.State) {
	t.eventually(what, func() bool { return t.admin.status(id).is(openStates...).State == want })
}

// settles requires that a call becomes final, in a state.
func (t *checker) settles(id string, want contracts.State) contracts.Receipt {
	var a answer
	t.eventually(id+" is final", func() bool {
		a = t.admin.retry("GET ~/invocations/"+id+"?wait_ms=1000", nil)
		return a.receipt().State.Final()
	})
	return a.is(want)
}

// staysUnknown requires that a call is pending_or_unknown, and is so still after
// its executor has been asked twice more, by when the target has had at least one reply.
func (t *checker) staysUnknown(id string) {
	before, _ := t.executor.Queries(id)
	t.eventually(id+" is pending_or_unknown, and its executor is asked after it", func() bool {
		asked, _ := t.executor.Queries(id)
		askedTwice := asked >= before+2
		return t.admin.status(id).is(openStates...).State == contracts.StateUnknown && askedTwice
	})
}

// awaitFence requires that the target asks for a call to be fenced, with nobody asking after it.
func (t *checker) awaitFence(id string) {
	t.eventually("its executor is asked to fence "+id, func() bool {
		_, fenced := t.executor.Queries(id)
		return fenced
	})
}

func (t *checker) dispatched(id string, want int) {
	got := len(t.executor.Received(id))
	t.require(got == want, "%s was dispatched %d times; want %d", id, got, want)
}

func (t *checker) dispatchedOnce(tags ...string) {
	for _, tag := range tags {
		t.dispatched(tag, 1)
	}
}

// unused requires that an ID was neither reserved nor dispatched.
func (t *checker) unused(id string) {
	t.admin.status(id).refused(contracts.NotFound)
	t.dispatched(id, 0)
}

func (t *checker) unchanged(first, again contracts.Receipt) {
	t.require(reflect.DeepEqual(first, again),
		"a final receipt changed from %s to %s", t.encode(first), t.encode(again))
}

func (t *checker) outputs(receipt contracts.Receipt, want string) {
	t.require(strictjson.Equal(receipt.Output, []byte(want), 0),
		"the output of %s is %s; want %s", receipt.ID, receipt.Output, want)
}
