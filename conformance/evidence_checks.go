package conformance

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

var otherDigest = digest.Bytes([]byte("another"))

// staysUnknownDuring requires that a call which has succeeded stays unknown while its
// executor has a fault, and is settled by asking once it has none.
func (t *checker) staysUnknownDuring(id string, fault scripted.Faults) {
	t.executor.Set(fault)
	t.start(id, "")
	t.staysUnknown(id)
	t.admin.put(id, withoutWait(t.request(id, ""))).is(openStates...)
	t.executor.Set(scripted.Faults{})
	t.outputs(t.settles(id, contracts.StateSucceeded), string(t.encode(id)))
	t.dispatchedOnce(id)
}

func wrongArtifactRejection(t *checker) {
	first := t.install()
	request := t.request("expecting", "")
	request.ExpectedArtifact = otherDigest
	t.admin.put("expecting", request).refused(contracts.ReleaseMismatch)
	t.unused("expecting")
	request.ExpectedArtifact = first.Artifact
	t.admin.put("expecting", request).is(contracts.StateSucceeded)

	misname := func(ticket *contracts.Ticket) { ticket.Artifact = otherDigest }
	t.staysUnknownDuring("misnamed", scripted.Faults{AlterTicket: misname})
}

func wrongEnvironmentRejection(t *checker) {
	t.install()
	misname := func(ticket *contracts.Ticket) { ticket.Profile = otherDigest }
	t.staysUnknownDuring("misnamed", scripted.Faults{AlterTicket: misname})

	var bystander *scripted.Executor
	t.setUp(func() { bystander = t.register(scripted.New(scripted.NewRuntime())) })
	for _, unfit := range []scripted.Faults{{OtherRuntime: true}, {LowCeiling: true}} {
		t.executor.Set(unfit)
		t.awaitDeferral(contracts.NoExecutor)
		t.executor.Set(scripted.Faults{})
		t.admin.succeeds(t.name())
	}
	t.require(bystander.Untouched(), "a call went to an executor with another runtime")
}

func onlyEvidenceSettles(t *checker) {
	t.install()
	for id, fault := range map[string]scripted.Faults{
		"truncated":       {Truncate: true},
		"other-operation": {AlterTicket: func(ticket *contracts.Ticket) { ticket.Operation += "x" }},
		"other-epoch":     {AlterTicket: func(ticket *contracts.Ticket) { ticket.Epoch += "x" }},
		"other-time":      {AlterTicket: func(ticket *contracts.Ticket) { ticket.DispatchByMS++ }},
		"other-input":     {AlterTicket: func(ticket *contracts.Ticket) { ticket.Input = otherDigest }},
		"bad-signature":   {AlterReport: func(r *contracts.Report) { r.Evidence.Signature[0] ^= 1 }},
		"other-output":    {AlterReport: func(r *contracts.Report) { r.Result.Output = json.RawMessage(`"forged"`) }},
		"other-usage":     {AlterReport: func(r *contracts.Report) { r.Evidence.Usage.CPUMS = new(int64) }},
	} {
		t.staysUnknownDuring(id, fault)
	}
}

func contradictionsSettleNothing(t *checker) {
	t.install()
	actions := slices.Sorted(maps.Keys(scripted.Contradictions))
	t.together(len(actions), func(i int) {
		id := string(actions[i])
		t.start(id, actions[i])
		t.staysUnknown(id)
		t.admin.resolve(id).is(contracts.StateAbandoned)
		t.dispatchedOnce(id)
	})
}

func executorFailure(t *checker) {
	t.install()
	failed := t.admin.call("raises", scripted.Fail).is(contracts.StateFailed)
	t.require(failed.Error != nil && failed.Error.Code == contracts.FailException,
		"the error is %s", t.encode(failed.Error))
	t.unchanged(failed, t.admin.call("raises", scripted.Fail).receipt())
	t.dispatchedOnce("raises")

	t.staysUnknownDuring("silent", scripted.Faults{DropReports: true})

	// Silence proves nothing, however long it lasts.
	t.executor.Set(scripted.Faults{DropReports: true})
	t.start("overdue", "")
	t.awaitFence("overdue")
	t.staysUnknown("overdue")
	t.executor.Set(scripted.Faults{})
	t.settles("overdue", contracts.StateSucceeded)

	// With no network it had no effect, so policy closes it.
	t.start("lost", scripted.Lose)
	t.settles("lost", contracts.StateAbandoned)
	t.admin.call("lost", scripted.Lose).is(contracts.StateAbandoned)
	t.start("forgotten", scripted.Hold)
	t.executor.Wipe()
	t.settles("forgotten", contracts.StateAbandoned)
	t.dispatchedOnce("overdue", "lost", "forgotten")
}

func overdueDispatchIsFenced(t *checker) {
	t.install()
	t.executor.Set(scripted.Faults{DelayDispatch: true})
	t.start("late", "")
	var substitute *scripted.Executor
	t.setUp(func() { substitute = t.register(scripted.New(t.runtime)) })

	t.awaitFence("late")
	t.settles("late", contracts.StateNotStarted)
	t.executor.Deliver("late")
	t.require(t.executor.Ran("late") == 0, "the call is not_started, but was never fenced, and its late dispatch ran")
	t.admin.call("late", "").is(contracts.StateNotStarted)
	t.dispatchedOnce("late")
	t.require(substitute.Untouched(), "another executor was sent, or asked about, the call")
}

func forgottenIsNotUnstarted(t *checker) {
	t.installWithNetwork()
	t.start("lost", scripted.Lose)
	t.staysUnknown("lost")
	t.start("forgotten", scripted.Hold)
	t.executor.Wipe()
	for _, id := range []string{"lost", "forgotten"} {
		t.admin.cancel(id).is(openStates...)
		t.staysUnknown(id)
		t.admin.resolve(id).is(contracts.StateAbandoned)
		t.dispatchedOnce(id)
	}
}

func lateEvidence(t *checker) {
	t.installWithNetwork()
	t.start("call", scripted.Hold)
	t.awaitState("call", "call is running", contracts.StateRunning)
	t.admin.resolve("call").refused(contracts.StillOpen)
	t.executor.Set(scripted.Faults{DropReports: true})
	t.executor.Finish("call")
	t.staysUnknown("call")
	abandoned := t.admin.resolve("call").is(contracts.StateAbandoned)
	t.executor.Set(scripted.Faults{})

	var receipt contracts.Receipt
	t.eventually("the evidence is attached", func() bool {
		receipt = t.admin.status("call").is(contracts.StateAbandoned)
		return receipt.Late != nil
	})
	t.require(receipt.Late.Evidence.Outcome == contracts.OutcomeSucceeded,
		"the late evidence is %s", t.encode(receipt.Late))
	receipt.Late = nil
	t.unchanged(abandoned, receipt)
}

func cancellationRaces(t *checker) {
	t.install()
	other := t.lastGateway()

	t.start("confirmed", scripted.Hold)
	other.cancel("confirmed").receipt()
	t.settles("confirmed", contracts.StateCancelled)

	t.executor.Set(scripted.Faults{IgnoreCancel: true})
	t.start("beaten", scripted.Hold)
	t.require(other.cancel("beaten").is(openStates...).CancelRequested, "the cancel is not shown as requested")
	t.executor.Finish("beaten")
	succeeded := t.settles("beaten", contracts.StateSucceeded)
	t.unchanged(succeeded, other.cancel("beaten").receipt())

	t.executor.Set(scripted.Faults{DropReports: true})
	t.start("unheard", "")
	other.cancel("unheard").is(openStates...)
	t.staysUnknown("unheard")
	t.executor.Set(scripted.Faults{})
	t.settles("unheard", contracts.StateSucceeded)

	t.executor.Set(scripted.Faults{DelayDispatch: true})
	t.start("overtaken", "")
	other.cancel("overtaken").receipt()
	t.settles("overtaken", contracts.StateCancelled)
	t.executor.Deliver("overtaken")
	t.require(t.executor.Ran("overtaken") == 0, "the call is cancelled, but its late dispatch ran")
}

func unavailableAccounting(t *checker) {
	t.install()
	agent := t.key("agent", contracts.CanInvoke)
	measured := agent.succeeds("measured").Usage
	t.require(string(t.encode(measured)) == string(t.encode(scripted.Measured())),
		"the usage is %s; want what the executor signed", t.encode(measured))

	totalled := func(calls int64, lowerBound bool) {
		t.eventually(fmt.Sprintf("the total of %d calls has lower_bound %v", calls, lowerBound), func() bool {
			totals := items[contracts.UsageTotal](t.admin.get("~/usage"))
			return slices.ContainsFunc(totals, func(total contracts.UsageTotal) bool {
				return total.Caller == "agent" && total.Calls == calls && total.WallMS == *measured.WallMS &&
					total.LowerBound == lowerBound
			})
		})
	}
	totalled(1, false)

	unmetered := agent.call("unmetered", scripted.Unmetered)
	unmetered.is(contracts.StateSucceeded)
	fields := must[struct {
		Usage map[string]json.RawMessage `json:"usage"`
	}](unmetered).Usage
	for _, name := range []string{"wall_ms", "cpu_ms", "max_rss_bytes"} {
		t.require(string(fields[name]) == "null", "%s; usage.%s must be null", unmetered, name)
	}

	totalled(2, true)
	unknown := t.decide(t.proposal(revision("base", scripted.Unmetered)), contracts.VerdictUnknownConsumption)
	t.admin.publish(unknown).refused(contracts.DecisionNotAccepted)
}
