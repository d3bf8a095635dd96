package conformance

import (
	"slices"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

func baselineAfterRevocation(t *checker) {
	t.installPaired(answering(holdoutSize/2, scripted.Wrong), contracts.PolicySpec{})
	earlier := t.history()[0]
	best := t.release(t.proposal(answering(holdoutSize, "")))
	t.revoke(best)

	before := len(t.executor.Received(numbered(hiddenTag, 0)))
	weak := t.rejects(t.proposal(answering(10, scripted.Wrong)))
	t.require(weak.AfterRevocation && weak.Baseline == earlier.Artifact && weak.EarlierRelease == earlier.Number,
		"after a revocation, an evaluation binds %s; want release %d as its baseline",
		t.encode(weak.Binding), earlier.Number)
	t.hasStatistics(weak, 0, 2, holdoutSize-2, 0)
	revoked := func(d executor.Dispatch) bool { return d.Ticket.Artifact == best.Artifact }
	t.require(!slices.ContainsFunc(t.executor.Received(numbered(hiddenTag, 0))[before:], revoked),
		"the revoked artifact was dispatched")

	// With no release left, the floor is the score of the last, which got every case right.
	for _, entry := range t.history()[1:] {
		t.revoke(entry)
	}
	t.rejects(t.proposal(answering(holdoutSize-1, scripted.Wrong)))
	t.release(t.proposal(answering(holdoutSize, "")))
}

func revokedChildIsNotReleased(t *checker) {
	leaf := t.installComposite()
	shipPlain := func() contracts.Release {
		plain := t.proposal(scripted.Source{Revision: t.name()})
		plain.Tool = "top"
		return t.release(plain)
	}
	rollback := func(to int) answer {
		return t.admin.send("PUT ~/tools/top/rollbacks/"+t.name(), contracts.RollbackRequest{To: to})
	}
	// Releases 1 and 3 of top pin the leaf through middle, and 2 and 4 pin nothing.
	usable := shipPlain()
	t.release(t.composite("top", "middle"))
	shipPlain()
	t.release(t.composite("other", "middle"))
	accepted := t.accepts(t.composite("top", "middle"))

	breaks := must[contracts.RevokeResult](t.admin.revoke(leaf)).Breaks
	t.admin.publish(accepted).refused(contracts.ArtifactRevoked)
	rollback(3).refused(contracts.ArtifactRevoked)
	restored := must[contracts.Release](rollback(0))
	t.require(restored.Artifact == usable.Artifact,
		"a rollback gave %s; want the artifact of release %d", t.encode(restored), usable.Number)
	slices.Sort(breaks)
	t.require(slices.Equal(breaks, []string{"middle", "other"}),
		"the revocation says that it breaks %v; want middle and other", breaks)
}

func revocationIsImmediate(t *checker) {
	first := t.install()
	second := t.ship(scripted.Source{Revision: "second"})
	agent := t.key("agent", contracts.CanInvoke)
	everywhere := func(step func(c caller, id string)) {
		for _, gateway := range t.gateways() {
			step(caller{t: t, url: gateway.url, token: agent.token}, t.name())
		}
	}
	// A gateway that caches has now had its chance to.
	everywhere(func(c caller, id string) { c.succeeds(id) })

	t.revoke(second)
	everywhere(func(c caller, id string) {
		c.call(id, "").refused(contracts.ArtifactRevoked)
		t.unused(id)
	})
	t.rollback(first.Number)
	t.admin.rollback(second.Number).refused(contracts.ArtifactRevoked)
	t.admin.evaluate(evaluationOf(second.Artifact)).refused(contracts.ArtifactRevoked)

	accepted := t.accepts(t.proposal(scripted.Source{Revision: "third"}))
	t.revoke(contracts.Release{Artifact: accepted.Candidate})
	t.admin.publish(accepted).refused(contracts.ArtifactRevoked)

	must[contracts.Key](t.admin.revokeKey(agent))
	everywhere(func(c caller, id string) { c.call(id, "").refused(contracts.Unauthenticated) })
}
