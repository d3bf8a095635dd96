package conformance

import (
	"slices"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

func baselineAfterRevocation(t *trial) {
	t.installPaired(answering(holdoutSize/2, scripted.Wrong), contracts.PolicySpec{})
	earlier := t.history()[0]
	best := must[contracts.Release](
		t, t.owner().publish(t.decide(t.proposal(answering(holdoutSize, "")), contracts.VerdictAccepted)),
	)
	must[contracts.Tool](t, t.owner().revoke(best))

	before := len(t.executor.Received(numbered(secret, 0)))
	weak := t.decide(t.proposal(answering(10, scripted.Wrong)), contracts.VerdictRejected)
	t.require(
		weak.AfterRevocation && weak.Baseline == earlier.Artifact && weak.EarlierRelease == earlier.Number,
		"after a revocation, an evaluation binds %s; want release %d as its baseline", t.encode(weak.Binding),
		earlier.Number,
	)
	t.counted(weak, 0, 2, holdoutSize-2, 0)
	revoked := func(d executor.Dispatch) bool { return d.Ticket.Artifact == best.Artifact }
	t.require(
		!slices.ContainsFunc(t.executor.Received(numbered(secret, 0))[before:], revoked),
		"the revoked artifact was dispatched",
	)

	// With no release left, the floor is the score of the last, which got every case right.
	for _, entry := range t.history()[1:] {
		must[contracts.Tool](t, t.owner().revoke(entry))
	}
	t.decide(t.proposal(answering(holdoutSize-1, scripted.Wrong)), contracts.VerdictRejected)
	must[contracts.Release](
		t, t.owner().publish(t.decide(t.proposal(answering(holdoutSize, "")), contracts.VerdictAccepted)),
	)
}

func revokedChildIsNotReleased(t *trial) {
	leaf := t.installComposite(false)
	shipPlain := func() contracts.Release {
		plain := t.proposal(scripted.Source{Revision: t.name()})
		plain.Tool = "top"
		return must[contracts.Release](t, t.owner().publish(t.decide(plain, contracts.VerdictAccepted)))
	}
	rollback := func(to int) answer {
		return t.owner().send("PUT ~/tools/top/rollbacks/"+t.name(), contracts.RollbackRequest{To: to})
	}
	// Releases 1 and 3 of top pin the leaf through middle, and 2 and 4 pin nothing.
	usable := shipPlain()
	t.shipComposite("top", "middle")
	shipPlain()
	t.shipComposite("other", "middle")
	accepted := t.decide(t.composite("top", "middle"), contracts.VerdictAccepted)

	breaks := must[contracts.RevokeResult](t, t.owner().revoke(leaf)).Breaks
	t.owner().publish(accepted).conflict(contracts.ArtifactRevoked)
	rollback(3).conflict(contracts.ArtifactRevoked)
	restored := must[contracts.Release](t, rollback(0))
	t.require(
		restored.Artifact == usable.Artifact, "a rollback gave %s; want the artifact of release %d", t.encode(restored),
		usable.Number,
	)
	slices.Sort(breaks)
	t.require(
		slices.Equal(breaks, []string{"middle", "other"}),
		"the revocation says that it breaks %v; want middle and other", breaks,
	)
}
