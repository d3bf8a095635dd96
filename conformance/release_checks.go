package conformance

import (
	"net/http"
	"reflect"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

func (t *trial) history() []contracts.Release {
	return must[contracts.Page[contracts.Release]](t, t.owner().send("GET ~/tools/tool/releases", nil)).Items
}

func rollbackToExactArtifact(t *trial) {
	first := t.install(false)
	t.owner().call("before", "").is(contracts.StateSucceeded)
	t.ship(scripted.Source{Revision: "second"})
	t.ship(scripted.Source{Revision: "third"})
	for i, gateway := range t.gateways() {
		gateway.call(numbered("between", i), "").is(contracts.StateSucceeded)
	}
	before := t.history()

	var restored contracts.Release
	for range 2 { // the repeat must do nothing more
		restored = must[contracts.Release](
			t, t.owner().send("PUT ~/tools/tool/rollbacks/undo", contracts.RollbackRequest{To: first.Number}),
		)
	}
	t.require(
		restored.Number == 4 && restored.Artifact == first.Artifact && restored.Decision == first.Decision,
		"the rollback gave %s; want release 4, with the artifact and decision of %s", t.encode(restored),
		t.encode(first),
	)
	after := t.history()
	t.require(
		reflect.DeepEqual(after, append([]contracts.Release{restored}, before...)), "the history went from %s to %s",
		t.encode(before), t.encode(after),
	)

	for i, gateway := range t.gateways() {
		id := numbered("after", i)
		receipt := gateway.call(id, "").is(contracts.StateSucceeded)
		t.dispatched(id, 1)
		t.require(
			receipt.ArtifactDigest == first.Artifact &&
				reflect.DeepEqual(t.executor.Received(id)[0].Artifact, t.executor.Received("before")[0].Artifact),
			"after the rollback, %s ran %s",
			gateway.url,
			t.encode(t.executor.Received(id)[0].Artifact),
		)
	}
}

func oneDecision(t *trial) {
	first := t.install(false)
	for want, action := range map[contracts.Verdict]scripted.Action{contracts.VerdictAccepted: "", contracts.VerdictRejected: scripted.Wrong} {
		tag := string(want)
		proposal := t.proposal(revision(tag, action), tag)
		decided := t.decide(proposal, want)
		t.require(
			decided.BaselineRelease == first.Number && decided.Baseline == first.Artifact && decided.Candidate.Valid() &&
				decided.Suite.Valid() && decided.Profile.Valid() && decided.Policy.Rule == contracts.RuleSuite &&
				decided.Harness != "",
			"the evaluation does not bind all that it compared: %s",
			t.encode(decided),
		)
		t.dispatched(tag, 2) // the candidate and the baseline

		cancelled := must[contracts.Evaluation](t, t.owner().send("POST ~/evaluations/"+decided.ID+"/cancel", nil))
		for _, again := range []contracts.Evaluation{cancelled, t.decide(proposal, want)} {
			t.require(
				reflect.DeepEqual(decided, again), "a closed binding went from %s to %s", t.encode(decided),
				t.encode(again),
			)
		}
		t.dispatched(tag, 2)
	}
}

func unknownNeverHelps(t *trial) {
	t.install(false)
	proposal := t.proposal(revision("lost", scripted.Lose), "lost", "fine")
	incomplete := t.decide(proposal, contracts.VerdictIncomplete)
	t.require(
		incomplete.Decision.Candidate == contracts.Tally{Passed: 2, Unknown: 1}, "the tally of three cases is %s",
		t.encode(incomplete.Decision.Candidate),
	)
	t.owner().publish(incomplete).refused(http.StatusConflict, contracts.DecisionNotAccepted)
	t.require(
		t.decide(proposal, contracts.VerdictIncomplete).ID != incomplete.ID,
		"an incomplete evaluation closed its binding",
	)

	held := must[contracts.Evaluation](t, t.owner().evaluate(t.proposal(revision("base", scripted.Hold))))
	t.owner().publish(held).refused(http.StatusConflict, contracts.DecisionNotAccepted)
	must[contracts.Evaluation](t, t.owner().send("POST ~/evaluations/"+held.ID+"/cancel", nil))
	verdict := t.awaitDecision(held.ID).Decision.Verdict
	t.executor.Finish("base")
	t.require(verdict == contracts.VerdictCancelled, "a cancelled evaluation is %s", verdict)
	t.owner().publish(held).refused(http.StatusConflict, contracts.DecisionNotAccepted)
}

func publishNeedsACurrentDecision(t *trial) {
	t.install(false)
	t.owner().publish(t.decide(t.proposal(revision("base", scripted.Fail)), contracts.VerdictRejected)).refused(
		http.StatusConflict, contracts.DecisionNotAccepted,
	)

	rivals, gateways := make([]contracts.Evaluation, 6), t.gateways()
	for i := range rivals {
		rivals[i] = t.decide(t.proposal(scripted.Source{Revision: numbered("rival", i)}), contracts.VerdictAccepted)
	}
	answers := make([]answer, len(rivals))
	t.together(len(rivals), func(i int) { answers[i] = gateways[i%len(gateways)].publish(rivals[i]) })
	wins := 0
	for _, a := range answers {
		if a.accepted() {
			wins++
		} else {
			a.refused(http.StatusConflict, contracts.DecisionStale)
		}
	}
	t.require(
		wins == 1 && len(t.history()) == 2, "%d of %d racing publishes won, and the history is %s", wins, len(rivals),
		t.encode(t.history()),
	)

	for i, a := range answers {
		if a.accepted() {
			t.require(
				must[contracts.Release](t, t.owner().publish(rivals[i])).Number == 2,
				"a repeat of the winning publish made another release",
			)
		}
	}

	// The baseline's artifact is current again, but its release is not.
	must[contracts.Release](t, t.owner().rollback(1))
	for i, rival := range rivals {
		want := contracts.DecisionStale
		if answers[i].accepted() {
			want = contracts.AlreadyPublished
		}
		t.owner().publish(rival).refused(http.StatusConflict, want)
	}
}

func casesAccumulate(t *trial) {
	t.install(false)
	t.ship(scripted.Source{Revision: "second"}, "added")
	must[contracts.Release](t, t.owner().rollback(1))
	regression := t.proposal(revision("added", scripted.Wrong), "other")
	cases := t.decide(regression, contracts.VerdictRejected).Cases
	t.require(cases == 3, "the suite has %d cases; want 3", cases)

	changed := t.proposal(revision("added", scripted.Wrong), "added")
	changed.Cases[0].Expected = t.encode("wrong")
	t.owner().evaluate(changed).refused(http.StatusConflict, contracts.CasesChanged)
	changed.ReplaceCases = true
	proposer, _ := t.key("proposer", contracts.CanDevelop, contracts.CanEvaluate, contracts.CanPublish)
	proposer.evaluate(changed).refused(http.StatusForbidden, contracts.Forbidden)
	cases = t.decide(changed, contracts.VerdictAccepted).Cases
	t.require(cases == 1, "the replaced suite has %d cases; want 1", cases)
}
