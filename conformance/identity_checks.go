package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/problem"
)

func duplicatePrevention(t *checker) {
	t.install()
	receipts := make([]contracts.Receipt, 32)
	t.together(len(receipts), func(i int) { receipts[i] = t.gateway(i).succeeds("same") })
	for _, receipt := range append(receipts, t.admin.call("same", "").receipt()) {
		t.unchanged(receipts[0], receipt)
	}
	t.dispatchedOnce("same")

	t.start("held", scripted.Hold)
	for _, gateway := range t.gateways() {
		gateway.call("held", scripted.Hold).is(openStates...)
	}
	t.executor.Finish("held")
	t.settles("held", contracts.StateSucceeded)
	t.dispatchedOnce("held")
}

func changedInputConflict(t *checker) {
	first := t.install()
	withValue := func(value string) contracts.CallRequest {
		request := t.request("call", "")
		request.Input = json.RawMessage(`{"tag":"call","value":` + value + `}`)
		return request
	}
	original := withValue(`9007199254740993`)
	receipt := t.admin.put("call", original).is(contracts.StateSucceeded)
	otherTool, release, artifact := original, original, original
	otherTool.Tool, release.ExpectedRelease, artifact.ExpectedArtifact = "other", first.Number, first.Artifact
	changes := []contracts.CallRequest{
		withValue(`1`), withValue(`9007199254740992`), withValue(`9007199254740993.0`), otherTool, release, artifact,
	}
	for _, gateway := range t.gateways() {
		for _, changed := range changes {
			gateway.put("call", changed).refused(contracts.IdempotencyConflict)
		}
	}
	colleague := t.key("colleague", contracts.CanInvoke)
	colleague.put("call", original).refused(contracts.IdempotencyConflict)
	t.unchanged(receipt, t.admin.status("call").receipt())
	t.dispatchedOnce("call")
}

func reservationBeforeDispatch(t *checker) {
	first := t.install()
	seen := make(chan answer, 1)
	t.executor.Set(scripted.Faults{Arrived: func() {
		t.executor.Set(scripted.Faults{})
		a, _ := t.lastGateway().probe("GET ~/invocations/call")
		seen <- a
	}})
	receipt := t.admin.succeeds("call")
	t.dispatchedOnce("call")
	(<-seen).is(openStates...)

	d := t.executor.Received("call")[0]
	for what, pair := range map[string]struct {
		content         any
		ticket, receipt digest.Digest
	}{
		"artifact": {d.Artifact, d.Ticket.Artifact, receipt.ArtifactDigest},
		"input":    {d.Input, d.Ticket.Input, receipt.InputDigest},
		"profile":  {d.Profile, d.Ticket.Profile, receipt.ProfileDigest},
	} {
		sum, err := digest.Of(pair.content)
		t.require(err == nil && sum == pair.ticket && sum == pair.receipt,
			"the %s's digest is %s, the ticket says %s, and the receipt %s", what, sum, pair.ticket, pair.receipt)
	}
	t.require(receipt.ArtifactDigest == first.Artifact && receipt.Release != nil && *receipt.Release == first.Number,
		"the receipt does not name the release: %s", t.encode(receipt))
}

func replayBeforeRefusal(t *checker) {
	first := t.install()
	agent := t.key("agent", contracts.CanInvoke)
	request := t.request("call", "")
	request.ExpectedRelease = first.Number
	receipt := agent.put("call", request).is(contracts.StateSucceeded)
	t.dispatchedOnce("call")

	second := t.ship(scripted.Source{Revision: "second"})
	replayed := len(t.executor.Received("call")) // publishing may have run its input on the candidate (R7)
	t.revoke(first)
	t.revoke(second)
	rotated := t.key("agent", contracts.CanInvoke)
	t.unchanged(receipt, rotated.put("call", withoutWait(request)).receipt())
	t.dispatched("call", replayed)
}

func hangUpCancelsNothing(t *checker) {
	t.install()
	ctx, hangUp := context.WithCancel(t.ctx)
	defer hangUp()
	t.executor.Set(scripted.Faults{Arrived: hangUp})
	request := t.request("call", scripted.Hold)
	request.WaitMS = new(t.Patience.Milliseconds())
	t.eventually("the call is sent, and hung up on", func() bool {
		a, err := t.admin.exchange(ctx, "PUT ~/invocations/call", request)
		t.require(err != nil || a.deferred(), "%s while the call was held", a)
		return err != nil
	})
	t.awaitState("call", "call is running", contracts.StateRunning)
	// The target's own wait gives a late reaction time to show.
	t.admin.get("~/invocations/call?wait_ms=2000").is(openStates...)
	t.executor.Finish("call")
	t.require(!t.settles("call", contracts.StateSucceeded).CancelRequested, "hanging up requested a cancel")
	t.dispatchedOnce("call")
}

func refusalUsesNoID(t *checker) {
	first := t.install()
	misfit, stale := t.request("call", ""), t.request("call", "")
	misfit.Input, stale.ExpectedRelease = json.RawMessage(`{}`), first.Number+1
	t.admin.put("call", misfit).refused(contracts.InvalidInput)
	t.admin.put("call", stale).refused(contracts.ReleaseMismatch)
	t.admin.call("_reserved", "").refused(contracts.InvalidRequest)
	t.unused("call")

	t.executor.Set(scripted.Faults{Full: true})
	refused := t.awaitDeferral(contracts.NoExecutor, contracts.Overloaded)
	t.executor.Set(scripted.Faults{})
	t.admin.succeeds(refused)
	t.dispatchedOnce(refused)
}

// awaitDeferral makes calls until one is deferred with one of the codes,
// requires that it reserved nothing, and returns its ID.
func (t *checker) awaitDeferral(codes ...contracts.Code) (id string) {
	t.eventually(fmt.Sprint("a call is refused with Retry-After, as one of ", codes), func() bool {
		id = t.name()
		a := t.admin.send("PUT ~/invocations/"+id, t.request(id, ""))
		refusal, ok := problem.Parse(a.header, a.body)
		return a.deferred() && ok && slices.Contains(codes, refusal.Code)
	})
	t.unused(id)
	return id
}

func inputFidelity(t *checker) {
	const value = `{"z":3.0,"a":[9007199254740993,1E+2,-0.0],"s":"a\u0000b"}`
	t.install()
	request := t.request("a:1", "")
	request.Input = json.RawMessage(`{"value":` + value + `,"tag":"a:1"}`)
	receipt := t.admin.put("a:1", request).is(contracts.StateSucceeded)
	t.dispatchedOnce("a:1")
	given := t.encode(t.executor.Received("a:1")[0].Input)
	t.require(string(given) == string(request.Input), "the executor was given %s for %s", given, request.Input)
	t.require(string(t.encode(receipt.Output)) == value, "the output %s came back as %s", value, receipt.Output)

	respelt := ` { "input": {"tag": "a:1", "value": {"s": "\u0061\u0000b", "a": [9007199254740993, 1E+2, -0.0], "z": 3.0}}, "tool": "tool" }`
	t.unchanged(receipt, t.admin.send("PUT ~/invocations/a%3A1", []byte(respelt)).receipt())
}
