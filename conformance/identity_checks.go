package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/problem"
)

func duplicatePrevention(t *trial) {
	t.install(false)
	gateways, receipts := t.gateways(), make([]contracts.Receipt, 32)
	t.together(
		len(receipts),
		func(i int) { receipts[i] = gateways[i%len(gateways)].call("same", "").is(contracts.StateSucceeded) },
	)
	for _, receipt := range append(receipts, t.owner().call("same", "").receipt()) {
		t.same(receipts[0], receipt)
	}
	t.dispatched("same", 1)

	t.start("held", scripted.Hold)
	for _, gateway := range gateways {
		gateway.call("held", scripted.Hold).is(open...)
	}
	t.executor.Finish("held")
	t.settles("held", contracts.StateSucceeded)
	t.dispatched("held", 1)
}

func changedInputConflict(t *trial) {
	first := t.install(false)
	withValue := func(value string) contracts.CallRequest {
		request := t.request("call", "")
		request.Input = json.RawMessage(`{"tag":"call","value":` + value + `}`)
		return request
	}
	original := withValue(`9007199254740993`)
	receipt := t.owner().put("call", original).is(contracts.StateSucceeded)
	otherTool, release, artifact := original, original, original
	otherTool.Tool, release.ExpectedRelease, artifact.ExpectedArtifact = "other", first.Number, first.Artifact
	for _, gateway := range t.gateways() {
		for _, changed := range []contracts.CallRequest{withValue(`1`), withValue(`9007199254740992`), withValue(`9007199254740993.0`), otherTool, release, artifact} {
			gateway.put("call", changed).refused(http.StatusConflict, contracts.IdempotencyConflict)
		}
	}
	colleague, _ := t.key("colleague", contracts.CanInvoke)
	colleague.put("call", original).refused(http.StatusConflict, contracts.IdempotencyConflict)
	t.same(receipt, t.owner().status("call").receipt())
	t.dispatched("call", 1)
}

func reservationBeforeDispatch(t *trial) {
	first := t.install(false)
	seen := make(chan answer, 1)
	t.executor.Set(scripted.Faults{Arrived: func() {
		t.executor.Set(scripted.Faults{})
		gateways := t.gateways()
		a, _ := gateways[len(gateways)-1].probe("GET ~/invocations/call")
		seen <- a
	}})
	receipt := t.owner().call("call", "").is(contracts.StateSucceeded)
	t.dispatched("call", 1)
	(<-seen).is(open...)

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
		t.require(
			err == nil && sum == pair.ticket && sum == pair.receipt,
			"the %s's digest is %s, the ticket says %s, and the receipt %s", what, sum, pair.ticket, pair.receipt,
		)
	}
	t.require(
		receipt.ArtifactDigest == first.Artifact && receipt.Release != nil && *receipt.Release == first.Number,
		"the receipt does not name the release: %s", t.encode(receipt),
	)
}

func replayBeforeRefusal(t *trial) {
	first := t.install(false)
	agent, _ := t.key("agent", contracts.CanInvoke)
	request := t.request("call", "")
	request.ExpectedRelease = first.Number
	receipt := agent.put("call", request).is(contracts.StateSucceeded)

	second := t.ship(scripted.Source{Revision: "second"})
	must[contracts.Tool](t, t.owner().revoke(first))
	must[contracts.Tool](t, t.owner().revoke(second))
	rotated, _ := t.key("agent", contracts.CanInvoke)
	t.same(receipt, rotated.put("call", hurried(request)).receipt())
	t.dispatched("call", 1)
}

func hangUpCancelsNothing(t *trial) {
	t.install(false)
	ctx, hangUp := context.WithCancel(t.ctx)
	defer hangUp()
	t.executor.Set(scripted.Faults{Arrived: hangUp})
	request := t.request("call", scripted.Hold)
	request.WaitMS = new(t.Patience.Milliseconds())
	t.eventually("the call is sent, and hung up on", func() bool {
		a, err := t.owner().exchange(ctx, "PUT ~/invocations/call", request)
		t.require(err != nil || a.deferred(), "%s while the call was held", a)
		return err != nil
	})
	t.awaitRunning("call")
	// The target's own wait gives a late reaction time to show.
	t.owner().send("GET ~/invocations/call?wait_ms=2000", nil).is(open...)
	t.executor.Finish("call")
	t.require(!t.settles("call", contracts.StateSucceeded).CancelRequested, "hanging up requested a cancel")
	t.dispatched("call", 1)
}

func refusalUsesNoID(t *trial) {
	first := t.install(false)
	misfit, stale := t.request("call", ""), t.request("call", "")
	misfit.Input, stale.ExpectedRelease = json.RawMessage(`{}`), first.Number+1
	t.owner().put("call", misfit).refused(http.StatusUnprocessableEntity, contracts.InvalidInput)
	t.owner().put("call", stale).refused(http.StatusConflict, contracts.ReleaseMismatch)
	t.owner().call("_reserved", "").refused(http.StatusBadRequest, contracts.InvalidRequest)
	t.unused("call")

	t.executor.Set(scripted.Faults{Full: true})
	refused := t.awaitDeferral(contracts.NoExecutor, contracts.Overloaded)
	t.executor.Set(scripted.Faults{})
	t.owner().call(refused, "").is(contracts.StateSucceeded)
	t.dispatched(refused, 1)
}

// awaitDeferral makes calls until one is deferred with one of the codes,
// requires that it reserved nothing, and returns its ID.
func (t *trial) awaitDeferral(codes ...contracts.Code) (id string) {
	t.eventually(fmt.Sprint("a call is refused with Retry-After, as one of ", codes), func() bool {
		id = t.name()
		a := t.owner().send("PUT ~/invocations/"+id, t.request(id, ""))
		refusal, ok := problem.Parse(a.header, a.body)
		return a.deferred() && ok && slices.Contains(codes, refusal.Code)
	})
	t.unused(id)
	return id
}

func inputFidelity(t *trial) {
	const value = `{"z":3.0,"a":[9007199254740993,1E+2,-0.0],"s":"a\u0000b"}`
	t.install(false)
	request := t.request("a:1", "")
	request.Input = json.RawMessage(`{"value":` + value + `,"tag":"a:1"}`)
	receipt := t.owner().put("a:1", request).is(contracts.StateSucceeded)
	t.dispatched("a:1", 1)
	given := t.encode(t.executor.Received("a:1")[0].Input)
	t.require(string(given) == string(request.Input), "the executor was given %s for %s", given, request.Input)
	t.require(string(t.encode(receipt.Output)) == value, "the output %s came back as %s", value, receipt.Output)

	respelt := ` { "input": {"tag": "a:1", "value": {"s": "\u0061\u0000b", "a": [9007199254740993, 1E+2, -0.0], "z": 3.0}}, "tool": "tool" }`
	t.same(receipt, t.owner().send("PUT ~/invocations/a%3A1", []byte(respelt)).receipt())
}
