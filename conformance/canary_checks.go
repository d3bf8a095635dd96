package conformance

import (
	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

// startCanary gives half of the calls to an accepted candidate, whatever its replay finds.
func (c caller) startCanary(id string, e contracts.Evaluation) answer {
	request := contracts.PublishRequest{Decision: e.ID, AcceptChanges: true}
	return c.retry("PUT ~/tools/tool/canaries/"+id, contracts.CanaryRequest{PublishRequest: request, Percent: 50})
}

func (t *checker) canaries() contracts.ToolCanaries {
	return must[contracts.ToolCanaries](t.admin.get("~/tools/tool/canaries"))
}

// canaryEnded requires that a canary has ended for a cause, and that no gateway gives it another call.
func (t *checker) canaryEnded(id string, cause contracts.CanaryCause) {
	for i := range 8 * len(t.gateways()) {
		receipt := t.gateway(i).succeeds(t.name())
		t.require(receipt.Canary == "", "a canary that has ended served %s", t.encode(receipt))
	}
	found := t.canaries()
	t.require(found.Running == nil && found.LastEnded != nil && found.LastEnded.ID == id &&
		found.LastEnded.Ended.Cause == cause, "the canaries are %s; want %s ended as %s", t.encode(found), id, cause)
}

func canaryServesAShare(t *checker) {
	first := t.install()
	e := t.accepts(t.proposal(scripted.Source{Revision: "second"}))
	t.key("developer", contracts.CanDevelop, contracts.CanEvaluate).startCanary("c", e).refused(contracts.Forbidden)
	must[contracts.CanaryStatus](t.admin.startCanary("c", e))
	for _, gateway := range t.gateways() {
		served := map[string]bool{}
		t.eventually("both the canary and the release serve calls", func() bool {
			receipt, want := gateway.succeeds(t.name()), first.Artifact
			if receipt.Canary != "" {
				want = e.Candidate
			}
			t.require(receipt.ArtifactDigest == want, "the receipt is %s; want artifact %s", t.encode(receipt), want)
			t.unchanged(receipt, gateway.succeeds(receipt.ID))
			served[receipt.Canary] = true
			return served["c"] && served[""]
		})
	}
	for range 16 {
		id := t.name()
		request := t.request(id, scripted.Echo)
		request.ExpectedRelease = first.Number
		ran := t.admin.put(id, request).is(contracts.StateSucceeded).ArtifactDigest
		t.require(ran == first.Artifact, "a call with an expectation ran %s", ran)
	}
	t.require(len(t.history()) == 1, "a canary was promoted with no request")
	must[contracts.PolicyStatus](t.admin.send("PUT ~/policy", plainPolicy))
	t.canaryEnded("c", contracts.CanaryPolicyChanged)
}

func failingCanaryStops(t *checker) {
	t.install()
	failing := scripted.Source{
		Revision:  "failing",
		On:        map[string]scripted.Action{"base": scripted.Echo},
		Otherwise: scripted.Fail,
	}
	e := t.accepts(t.proposal(failing))
	must[contracts.CanaryStatus](t.admin.startCanary("c", e))
	t.eventually("the canary stops by itself", func() bool {
		for range 4 {
			t.admin.call(t.name(), scripted.Echo).is(contracts.StateSucceeded, contracts.StateFailed)
		}
		return t.canaries().Running == nil
	})
	must[contracts.CanaryStatus](t.admin.startCanary("c", e)) // a repeat, which starts nothing
	t.canaryEnded("c", contracts.CanaryFailing)
	t.admin.send("POST ~/tools/tool/canaries/c/promote", contracts.CanaryPromotion{}).refused(contracts.ReleaseMismatch)
}
