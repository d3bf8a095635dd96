package conformance

import (
	"slices"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

func repairStartsItself(t *checker) {
	t.install()
	failing := []string{"broken-1", "broken-2", "broken-3"}
	broken := scripted.Source{Revision: "broken", On: map[string]scripted.Action{}}
	for _, id := range failing {
		broken.On[id] = scripted.Fail
	}
	parent := t.ship(broken)
	t.setPolicy(contracts.PolicySpec{Rule: contracts.RuleSuite, AutoRepair: &contracts.RepairBudget{}})
	t.admin.succeeds("good")
	for _, id := range failing {
		t.admin.call(id, "").is(contracts.StateFailed)
	}
	var started []contracts.Development
	t.eventually("a repair starts", func() bool {
		started = items[contracts.Development](t.admin.retry("GET ~/developments", nil))
		return len(started) > 0
	})
	id := started[0].ID
	worker := t.claim(id, 600_000)
	brief := must[contracts.Brief](worker.get("~/developments/" + id + "/brief"))
	t.require(brief.Failure != nil && len(brief.Cases) == 1,
		"the brief is %s; want a failed call, and only the tool's one case", t.encode(brief))

	for _, wrong := range []struct {
		source scripted.Source
		code   contracts.FailureCode
	}{{broken, contracts.AttemptBugRemains}, {revision("good", scripted.Wrong), contracts.AttemptAnswersChanged}} {
		worker.attempt(wrong.source, new(int64(10)))
		attempts := t.awaitDevelopment(id, contracts.DevelopmentRunning).Attempts
		last := attempts[len(attempts)-1]
		t.require(last.Failure != nil && last.Failure.Code == wrong.code,
			"a wrong repair gave %s; want %s", t.encode(last), wrong.code)
	}
	worker.attempt(scripted.Source{}, new(int64(10)))
	d := t.awaitDevelopment(id, contracts.DevelopmentSucceeded)
	t.eventually("the candidate has a decision", func() bool {
		d = t.development(id)
		return d.Decision != nil
	})
	t.require(d.Decision.Verdict == contracts.VerdictAccepted, "the decision is %s", t.encode(d.Decision))
	lineage := t.artifact(d.Candidate).Repairs
	t.require(lineage.Group != "" && slices.Contains(failing, lineage.Invocation) &&
		slices.Contains(lineage.Calls, lineage.Invocation), "the candidate's lineage is %s", t.encode(lineage))
	t.require(t.admin.call("after", "").receipt().ArtifactDigest == parent.Artifact, "a repair released its candidate")
	all := items[contracts.Development](t.admin.get("~/developments"))
	t.require(len(all) == 1, "one group of failures started %d repairs", len(all))
	must[contracts.Release](t.admin.publishWith(contracts.PublishRequest{Decision: d.Decision.ID}))
}
