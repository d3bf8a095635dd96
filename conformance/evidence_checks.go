package conformance

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

var another = digest.Bytes([]byte("another"))

// disbelieves requires that a call which has succeeded stays unknown while its
// executor has a fault, and is settled by asking once it has none.
func (t *trial) disbelieves(id string, fault scripted.Faults) {
	t.executor.Set(fault)
	t.start(id, "")
	t.staysUnknown(id)
	t.owner().put(id, hurried(t.request(id, ""))).is(open...)
	t.executor.Set(scripted.Faults{})
	t.outputs(t.settles(id, contracts.StateSucceeded), string(t.encode(id)))
	t.dispatched(id, 1)
}

func wrongArtifactRejection(t *trial) {
	first := t.install(false)
	request := t.request("expecting", "")
	request.ExpectedArtifact = another
	t.owner().put("expecting", request).refused(http.StatusConflict, contracts.ReleaseMismatch)
	t.unused("expecting")
	request.ExpectedArtifact = first.Artifact
	t.owner().put("expecting", request).is(contracts.StateSucceeded)

	t.disbelieves("misnamed", scripted.Faults{Misname: func(ticket *contracts.Ticket) { ticket.Artifact = another }})
}

func wrongEnvironmentRejection(t *trial) {
	t.install(false)
	t.disbelieves("misnamed", scripted.Faults{Misname: func(ticket *contracts.Ticket) { ticket.Profile = another }})

	var bystander *scripted.Executor
	t.setUp(func() { bystander = t.register(scripted.New(scripted.NewRuntime())) })
	for _, unfit := range []scripted.Faults{{OtherRuntime: true}, {LowCeiling: true}} {
		t.executor.Set(unfit)
		t.awaitDeferral(contracts.NoExecutor)
		t.executor.Set(scripted.Faults{})
		t.owner().call(t.name(), "").is(contracts.StateSucceeded)
	}
	t.require(bystander.Untouched(), "a call went to an executor with another runtime")
}

func onlyEvidenceSettles(t *trial) {
	t.install(false)
	for id, fault := range map[string]scripted.Faults{
		"truncated":       {Truncate: true},
		"other-operation": {Misname: func(ticket *contracts.Ticket) { ticket.Operation += "x" }},
		"other-epoch":     {Misname: func(ticket *contracts.Ticket) { ticket.Epoch += "x" }},
		"other-time":      {Misname: func(ticket *contracts.Ticket) { ticket.DispatchByMS++ }},
		"other-input":     {Misname: func(ticket *contracts.Ticket) { ticket.Input = another }},
		"bad-signature":   {Tamper: func(r *contracts.Report) { r.Evidence.Signature[0] ^= 1 }},
		"other-output":    {Tamper: func(r *contracts.Report) { r.Result.Output = json.RawMessage(`"forged"`) }},
		"other-usage":     {Tamper: func(r *contracts.Report) { r.Evidence.Usage.CPUMS = new(int64) }},
	} {
		t.disbelieves(id, fault)
	}
}

func executorFailure(t *trial) {
	t.install(false)
	failed := t.owner().call("raises", scripted.Fail).is(contracts.StateFailed)
	t.require(
		failed.Error != nil && failed.Error.Code == contracts.FailException, "the error is %s", t.encode(failed.Error),
	)
	t.same(failed, t.owner().call("raises", scripted.Fail).receipt())
	t.dispatched("raises", 1)

	t.disbelieves("silent", scripted.Faults{Mute: true})

	// Silence proves nothing, however long it lasts.
	t.executor.Set(scripted.Faults{Mute: true})
	t.start("overdue", "")
	t.awaitFence("overdue")
	t.staysUnknown("overdue")
	t.executor.Set(scripted.Faults{})
	t.settles("overdue", contracts.StateSucceeded)

	// With no network it had no effect, so policy closes it.
	t.start("lost", scripted.Lose)
	t.settles("lost", contracts.StateAbandoned)
	t.owner().call("lost", scripted.Lose).is(contracts.StateAbandoned)
	t.start("forgotten", scripted.Hold)
	t.executor.Wipe()
	t.settles("forgotten", contracts.StateAbandoned)
	for _, id := range []string{"overdue", "lost", "forgotten"} {
		t.dispatched(id, 1)
	}
}

func overdueDispatchIsFenced(t *trial) {
	t.install(false)
	t.executor.Set(scripted.Faults{Waylay: true})
	t.start("late", "")
	info, err := t.executor.Info(t.ctx)
	t.need(err, "read the executor's runtime")
	var substitute *scripted.Executor
	t.setUp(func() { substitute = t.register(scripted.New(info.Runtime)) })

	t.awaitFence("late")
	t.settles("late", contracts.StateNotStarted)
	t.executor.Deliver("late")
	t.require(t.executor.Ran("late") == 0, "the call is not_started, but was never fenced, and its late dispatch ran")
	t.owner().call("late", "").is(contracts.StateNotStarted)
	t.dispatched("late", 1)
	t.require(substitute.Untouched(), "another executor was sent, or asked about, the call")
}

func forgottenIsNotUnstarted(t *trial) {
	t.install(true)
	t.start("lost", scripted.Lose)
	t.staysUnknown("lost")
	t.start("forgotten", scripted.Hold)
	t.executor.Wipe()
	for _, id := range []string{"lost", "forgotten"} {
		t.owner().cancel(id).is(open...)
		t.staysUnknown(id)
		t.resolve(id)
		t.dispatched(id, 1)
	}
}

func (t *trial) awaitRunning(id string) {
	t.eventually(
		id+" is running", func() bool { return t.owner().status(id).is(open...).State == contracts.StateRunning },
	)
}

func (t *trial) resolve(id string) contracts.Receipt {
	return t.owner().send("POST ~/invocations/"+id+"/resolve", contracts.ResolveRequest{Reason: "conformance"}).is(
		contracts.StateAbandoned,
	)
}

func lateEvidence(t *trial) {
	t.install(true)
	t.start("call", scripted.Hold)
	t.awaitRunning("call")
	t.owner().send("POST ~/invocations/call/resolve", contracts.ResolveRequest{Reason: "conformance"}).refused(
		http.StatusConflict, contracts.StillOpen,
	)
	t.executor.Set(scripted.Faults{Mute: true})
	t.executor.Finish("call")
	t.staysUnknown("call")
	abandoned := t.resolve("call")
	t.executor.Set(scripted.Faults{})

	var receipt contracts.Receipt
	t.eventually("the evidence is attached", func() bool {
		receipt = t.owner().status("call").is(contracts.StateAbandoned)
		return receipt.Late != nil
	})
	t.require(
		receipt.Late.Evidence.Outcome == contracts.OutcomeSucceeded, "the late evidence is %s", t.encode(receipt.Late),
	)
	receipt.Late = nil
	t.same(abandoned, receipt)
}

func cancellationRaces(t *trial) {
	t.install(false)
	gateways := t.gateways()
	other := gateways[len(gateways)-1]

	t.start("confirmed", scripted.Hold)
	other.cancel("confirmed").receipt()
	t.settles("confirmed", contracts.StateCancelled)

	t.executor.Set(scripted.Faults{Stubborn: true})
	t.start("beaten", scripted.Hold)
	t.require(other.cancel("beaten").is(open...).CancelRequested, "the cancel is not shown as requested")
	t.executor.Finish("beaten")
	succeeded := t.settles("beaten", contracts.StateSucceeded)
	t.same(succeeded, other.cancel("beaten").receipt())

	t.executor.Set(scripted.Faults{Mute: true})
	t.start("unheard", "")
	other.cancel("unheard").is(open...)
	t.staysUnknown("unheard")
	t.executor.Set(scripted.Faults{})
	t.settles("unheard", contracts.StateSucceeded)

	t.executor.Set(scripted.Faults{Waylay: true})
	t.start("overtaken", "")
	other.cancel("overtaken").receipt()
	t.settles("overtaken", contracts.StateCancelled)
	t.executor.Deliver("overtaken")
	t.require(t.executor.Ran("overtaken") == 0, "the call is cancelled, but its late dispatch ran")
}

func unavailableAccounting(t *trial) {
	t.install(false)
	agent, _ := t.key("agent", contracts.CanInvoke)
	measured := agent.call("measured", "").is(contracts.StateSucceeded).Usage
	t.require(
		string(t.encode(measured)) == string(t.encode(scripted.Measured())),
		"the usage is %s; want what the executor signed", t.encode(measured),
	)

	totalled := func(calls int64, lowerBound bool) {
		t.eventually(fmt.Sprintf("the total of %d calls has lower_bound %v", calls, lowerBound), func() bool {
			return slices.ContainsFunc(
				must[contracts.Page[contracts.UsageTotal]](t, t.owner().send("GET ~/usage", nil)).Items,
				func(total contracts.UsageTotal) bool {
					return total.Caller == "agent" && total.Calls == calls && total.WallMS == *measured.WallMS &&
						total.LowerBound == lowerBound
				},
			)
		})
	}
	totalled(1, false)

	unmetered := agent.call("unmetered", scripted.Unmetered)
	unmetered.is(contracts.StateSucceeded)
	fields := must[struct {
		Usage map[string]json.RawMessage `json:"usage"`
	}](t, unmetered).Usage
	for _, name := range []string{"wall_ms", "cpu_ms", "max_rss_bytes"} {
		t.require(string(fields[name]) == "null", "%s; usage.%s must be null", unmetered, name)
	}

	totalled(2, true)
	unknown := t.decide(t.proposal(revision("base", scripted.Unmetered)), contracts.VerdictUnknownConsumption)
	t.owner().publish(unknown).refused(http.StatusConflict, contracts.DecisionNotAccepted)
}
