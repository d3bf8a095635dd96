package conformance

import (
	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

func (c caller) input(id string) answer { return c.get("~/invocations/" + id + "/input") }

func inputsCanBeRead(t *checker) {
	t.install()
	owner, reader := t.key("owner", contracts.CanInvoke), t.key("reader", contracts.CanRead)
	reads := func(c caller, id string, do scripted.Action) {
		got, want := must[contracts.CallInput](c.input(id)).Input, t.request(id, do).Input
		t.require(strictjson.Equal(got, want, 0), "the input of call %s is %s, want %s", id, got, want)
	}
	owner.succeeds("ended")
	reads(owner, "ended", "")
	reads(reader, "ended", "")
	t.key("stranger", contracts.CanInvoke).input("ended").refused(contracts.Forbidden)
	reader.input("unused").refused(contracts.NotFound)

	t.start("open", scripted.Hold)
	reads(reader, "open", scripted.Hold)
	t.executor.Finish("open")
	t.settles("open", contracts.StateSucceeded)
}

func hiddenInputsStayHidden(t *checker) {
	t.installPaired(answering(0, scripted.Wrong), contracts.PolicySpec{})
	id := t.admin.startEvaluation(t.proposal(answering(holdoutSize, scripted.Wrong))).ID
	t.eventually("the evaluation ends", func() bool {
		return must[contracts.Evaluation](t.admin.get("~/evaluations/"+id)).Decision != nil
	})
	call := t.export(id).HiddenResults.Holdout[0].Candidate.Invocation
	t.key("reader", contracts.CanRead, contracts.CanResolve).input(call).refused(contracts.NotFound)
	shown := must[contracts.CallInput](t.key("auditor", contracts.CanAudit).input(call))
	t.require(shown.Hidden, "an auditor is shown %s, which is not marked as hidden", t.encode(shown))
}
