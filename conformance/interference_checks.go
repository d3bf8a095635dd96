package conformance

import (
	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

func machineFailureRejectsNothing(t *checker) {
	t.install()
	for _, do := range []scripted.Action{scripted.Delayed, scripted.Killed} {
		proposal := t.proposal(revision("unlucky", do), "unlucky")
		first := t.decide(proposal, contracts.VerdictIncomplete)
		t.require(first.Decision.Candidate == contracts.Tally{Passed: 1, Unknown: 1},
			"the tally of two cases is %s", t.encode(first.Decision.Candidate))
		t.require(t.decide(proposal, contracts.VerdictIncomplete).ID != first.ID,
			"a failure of the executor's machine closed the binding")
	}
	// A tool that sleeps past its limit has only itself to blame, and a killed case excuses no other.
	t.rejects(t.proposal(revision("base", scripted.Starve)))
	wrong := revision("unlucky", scripted.Killed)
	wrong.On["base"] = scripted.Wrong
	t.rejects(t.proposal(wrong, "unlucky"))

	survivor := t.proposal(revision("unlucky", scripted.HelperKilled), "unlucky")
	t.accepts(survivor)
	survivor.Cases[0].Expected, survivor.Cases[0].Succeeds = nil, true
	t.decide(survivor, contracts.VerdictIncomplete)
}

func machineFailureWinsNothing(t *checker) {
	baseline := answering(holdoutSize/2, scripted.Killed)
	baseline.On[numbered(hiddenTag, 0)] = scripted.Delayed
	t.installPaired(baseline, contracts.PolicySpec{})
	t.decide(t.proposal(answering(holdoutSize, "")), contracts.VerdictIncomplete)
}

func evaluationsAreMarkedGraded(t *checker) {
	t.install()
	t.admin.succeeds("ordinary")
	for tag, want := range map[string]bool{"base": true, "ordinary": false} {
		t.dispatchedOnce(tag)
		graded := t.executor.Received(tag)[0].Graded
		t.require(graded == want,
			"the dispatch of %s has graded set to %v; want that for an evaluation's calls alone", tag, graded)
	}
}
