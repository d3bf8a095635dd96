package conformance

import (
	"reflect"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

func rollbackToExactArtifact(t *checker) {
	first := t.install()
	t.admin.succeeds("before")
	t.ship(scripted.Source{Revision: "second"})
	t.ship(scripted.Source{Revision: "third"})
	for i, gateway := range t.gateways() {
		gateway.succeeds(numbered("between", i))
	}
	before := t.history()

	undo := contracts.RollbackRequest{To: first.Number}
	var restored contracts.Release
	for range 2 { // the repeat must do nothing more
		restored = must[contracts.Release](t.admin.send("PUT ~/tools/tool/rollbacks/undo", undo))
	}
	t.require(restored.Number == 4 && restored.Artifact == first.Artifact && restored.Decision == first.Decision,
		"the rollback gave %s; want release 4, with the artifact and decision of %s",
		t.encode(restored), t.encode(first))
	after := t.history()
	t.require(reflect.DeepEqual(after, append([]contracts.Release{restored}, before...)),
		"the history went from %s to %s", t.encode(before), t.encode(after))

	for i, gateway := range t.gateways() {
		id := numbered("after", i)
		receipt := gateway.succeeds(id)
		t.dispatchedOnce(id)
		ran, original := t.executor.Received(id)[0].Artifact, t.executor.Received("before")[0].Artifact
		t.require(receipt.ArtifactDigest == first.Artifact && reflect.DeepEqual(ran, original),
			"after the rollback, %s ran %s", gateway.url, t.encode(ran))
	}
}

func oneDecision(t *checker) {
	first := t.install()
	for want, action := range map[contracts.Verdict]scripted.Action{
		contracts.VerdictAccepted: "", contracts.VerdictRejected: scripted.Wrong,
	} {
		tag := string(want)
		proposal := t.proposal(revision(tag, action), tag)
		decided := t.decide(proposal, want)
		t.require(decided.BaselineRelease == first.Number && decided.Baseline == first.Artifact &&
			decided.Candidate.Valid() && decided.Suite.Valid() && decided.Profile.Valid() &&
			decided.Policy.Rule == contracts.RuleSuite && decided.Harness != "",
			"the evaluation does not bind all that it compared: %s", t.encode(decided))
		t.dispatched(tag, 2) // the candidate and the baseline

		cancelled := must[contracts.Evaluation](t.admin.cancelEvaluation(decided))
		for _, again := range []contracts.Evaluation{cancelled, t.decide(proposal, want)} {
			again.Disposition = decided.Disposition // which is not part of the decision, and can change
			t.require(reflect.DeepEqual(decided, again),
				"a closed binding went from %s to %s", t.encode(decided), t.encode(again))
		}
		t.dispatched(tag, 2)
	}
}

func unknownNeverHelps(t *checker) {
	t.install()
	proposal := t.proposal(revision("lost", scripted.Lose), "lost", "fine")
	incomplete := t.decide(proposal, contracts.VerdictIncomplete)
	t.require(incomplete.Decision.Candidate == contracts.Tally{Passed: 2, Unknown: 1},
		"the tally of three cases is %s", t.encode(incomplete.Decision.Candidate))
	t.admin.publish(incomplete).refused(contracts.DecisionNotAccepted)
	t.require(t.decide(proposal, contracts.VerdictIncomplete).ID != incomplete.ID,
		"an incomplete evaluation closed its binding")

	held := t.admin.startEvaluation(t.proposal(revision("base", scripted.Hold)))
	t.admin.publish(held).refused(contracts.DecisionNotAccepted)
	must[contracts.Evaluation](t.admin.cancelEvaluation(held))
	verdict := t.awaitDecision(held.ID).Decision.Verdict
	t.executor.Finish("base")
	t.require(verdict == contracts.VerdictCancelled, "a cancelled evaluation is %s", verdict)
	t.admin.publish(held).refused(contracts.DecisionNotAccepted)
}

func publishNeedsACurrentDecision(t *checker) {
	t.install()
	t.admin.publish(t.rejects(t.proposal(revision("base", scripted.Fail)))).refused(contracts.DecisionNotAccepted)

	rivals := make([]contracts.Evaluation, 6)
	for i := range rivals {
		rivals[i] = t.accepts(t.proposal(scripted.Source{Revision: numbered("rival", i)}))
	}
	answers := make([]answer, len(rivals))
	t.together(len(rivals), func(i int) { answers[i] = t.gateway(i).publish(rivals[i]) })
	wins := 0
	for _, a := range answers {
		if a.accepted() {
			wins++
		} else {
			a.refused(contracts.DecisionStale)
		}
	}
	t.require(wins == 1 && len(t.history()) == 2,
		"%d of %d racing publishes won, and the history is %s", wins, len(rivals), t.encode(t.history()))

	for i, a := range answers {
		if a.accepted() {
			t.require(must[contracts.Release](t.admin.publish(rivals[i])).Number == 2,
				"a repeat of the winning publish made another release")
		}
	}

	// The baseline's artifact is current again, but its release is not.
	t.rollback(1)
	for i, rival := range rivals {
		want := contracts.DecisionStale
		if answers[i].accepted() {
			want = contracts.AlreadyPublished
		}
		t.admin.publish(rival).refused(want)
	}
}

func casesAccumulate(t *checker) {
	t.install()
	t.ship(scripted.Source{Revision: "second"}, "added")
	t.rollback(1)
	regression := t.proposal(revision("added", scripted.Wrong), "other")
	cases := t.rejects(regression).Cases
	t.require(cases == 3, "the suite has %d cases; want 3", cases)

	changed := t.proposal(revision("added", scripted.Wrong), "added")
	changed.Cases[0].Expected = t.encode("wrong")
	t.admin.evaluate(changed).refused(contracts.CasesChanged)
	changed.ReplaceCases = true
	proposer := t.key("proposer", contracts.CanDevelop, contracts.CanEvaluate, contracts.CanPublish)
	proposer.evaluate(changed).refused(contracts.Forbidden)
	cases = t.accepts(changed).Cases
	t.require(cases == 1, "the replaced suite has %d cases; want 1", cases)
}
