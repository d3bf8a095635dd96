package conformance

import (
	"bytes"
	"net/http"
	"reflect"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

func repairLineage(t *checker) {
	t.install()
	parent := t.ship(revision("broken", scripted.Fail))
	failed := t.admin.call("broken", "").is(contracts.StateFailed)
	request := contracts.DevelopmentRequest{Tool: tool, From: "broken"}
	must[contracts.Development](t.admin.retry("PUT ~/developments/fix", request))
	worker := t.claim("fix", 600_000)

	worker.attempt(revision("broken", scripted.Fail), new(int64(10)))
	first := t.awaitDevelopment("fix", contracts.DevelopmentRunning).Attempts[0]
	detail := must[contracts.AttemptDetail](worker.get("~/developments/fix/attempts/1"))
	t.require(first.State == contracts.AttemptFailed && len(detail.Receipts) == 2 && len(detail.Failures) == 1,
		"a wrong repair gave %s and %s", t.encode(first), t.encode(detail))
	worker.attempt(scripted.Source{}, new(int64(20)))
	d := t.awaitDevelopment("fix", contracts.DevelopmentSucceeded)
	t.require(reflect.DeepEqual(d.Attempts[0], first) && d.Usage.Tokens != nil && *d.Usage.Tokens == 30,
		"the history of a repair is %s", t.encode(d))

	replayed := must[contracts.Development](t.admin.send("PUT ~/developments/fix", request))
	t.require(reflect.DeepEqual(replayed, d), "a repeated request gave %s", t.encode(replayed))
	request.Objective = "another"
	t.admin.send("PUT ~/developments/fix", request).refused(contracts.IdempotencyConflict)

	candidate := t.artifact(d.Candidate)
	t.require(candidate.Parent == parent.Artifact && candidate.Request == "fix" &&
		candidate.Repairs.Result == failed.Evidence.Result,
		"the candidate's lineage is %s", t.encode(candidate))
	t.require(t.admin.call("before", "").receipt().ArtifactDigest == parent.Artifact,
		"a development released its candidate")
	e := t.accepts(evaluationOf(d.Candidate))
	must[contracts.Release](t.admin.publish(e))
	t.rejects(t.proposal(revision("broken", scripted.Fail)))
	t.require(t.rollback(0).Artifact == parent.Artifact, "a rollback did not restore the parent")
}

func repairUndoesNothing(t *checker) {
	t.install()
	t.ship(revision("broken", scripted.Fail))
	t.admin.call("broken", "").is(contracts.StateFailed)
	newer := t.ship(scripted.Source{Revision: "newer"})

	request := contracts.DevelopmentRequest{Tool: tool, From: "broken"}
	must[contracts.Development](t.admin.retry("PUT ~/developments/fix", request))
	t.claim("fix", 600_000).attempt(scripted.Source{}, nil)
	d := t.awaitDevelopment("fix", contracts.DevelopmentSucceeded)
	e := t.accepts(evaluationOf(d.Candidate))
	t.admin.publish(e).refused(contracts.ReleaseMismatch)
	t.require(d.Undoes == newer.Number, "the repair says that it undoes release %d; want %d", d.Undoes, newer.Number)

	request.Ship = true
	t.admin.retry("PUT ~/developments/shipped", request).refused(contracts.ReleaseMismatch)
	t.admin.get("~/developments/shipped").refused(contracts.NotFound)
	must[contracts.Release](t.admin.publishWith(contracts.PublishRequest{Decision: e.ID, AllowUndo: true}))
}

func workersOnlyReport(t *checker) {
	t.install()
	guarded := t.hiddenProposal(scripted.Source{Revision: "guarded"}, hiddenTag)
	e := t.accepts(guarded)
	must[contracts.Release](t.admin.publish(e))
	hiddenCall := t.export(e.ID).HiddenResults.Cases[0].Candidate.Invocation
	for _, request := range []contracts.DevelopmentRequest{
		{Tool: tool, From: hiddenCall, Expected: []byte(`1`)},
		{Tool: tool, Objective: "conform", Cases: guarded.Cases},
	} {
		a := t.admin.send("PUT ~/developments/leak", request)
		t.require(a.status == http.StatusBadRequest || a.status == http.StatusUnprocessableEntity,
			"%s; want a refusal to show a model a hidden case", a)
	}

	before := len(t.executor.Received(hiddenTag))
	worker := t.startDevelopment("work", contracts.Budget{})
	brief := worker.get("~/developments/work/brief")
	t.require(len(must[contracts.Brief](brief).Cases) == 2 && !bytes.Contains(brief.body, []byte(hiddenTag)),
		"%s; want the two visible cases alone", brief)
	worker.attempt(scripted.Source{}, nil)
	d := t.awaitDevelopment("work", contracts.DevelopmentSucceeded)
	t.dispatched(hiddenTag, before)
	for _, a := range []answer{
		worker.evaluate(evaluationOf(d.Candidate)), worker.publish(e), worker.call("called", ""),
		worker.push(tool, *guarded.Push),
		worker.send("PUT ~/developments/own", contracts.DevelopmentRequest{Tool: tool, Objective: "conform"}),
	} {
		a.refused(contracts.Forbidden)
	}
}

func fencedLeases(t *checker) {
	t.install()
	t.requestDevelopment("work", contracts.Budget{})
	late := t.claim("work", 5000)
	late.must(reserve(new(int64(500))))
	successor := t.claim("work", 600_000)
	d := t.development("work")
	lost := d.Attempts[0]
	t.require(successor.fence > late.fence && lost.State == contracts.AttemptFailed && lost.Tokens == nil,
		"after a lapse, the development is %s", t.encode(d))
	t.require(d.Usage.Tokens == nil && d.Usage.Charged != nil && *d.Usage.Charged == 500,
		"a lost call of up to 500 tokens counts as %s", t.encode(d.Usage))

	late.report(late.candidate(scripted.Source{}, nil)).refused(contracts.LeaseLost)
	renewal := contracts.RenewalRequest{Fence: late.fence}
	late.send("POST ~/developments/work/renew", renewal).refused(contracts.LeaseLost)
	leaseHolder{late.caller, "work", successor.fence}.report(reserve(nil)).refused(contracts.LeaseLost)
	d = late.must(usage(1, 40))
	t.require(d.Usage.Tokens != nil && *d.Usage.Tokens == 40, "late usage gave %s", t.encode(d.Usage))
	successor.attempt(scripted.Source{}, nil)
	t.awaitDevelopment("work", contracts.DevelopmentSucceeded)
}

func reportsAreChecked(t *checker) {
	t.install()
	worker := t.startDevelopment("work", contracts.Budget{})
	worker.report(worker.candidate(scripted.Source{}, nil)).refused(contracts.InvalidRequest)

	first := reserve(nil)
	first.Fence, first.Revision = worker.fence, t.development("work").Revision
	for range 2 {
		d := must[contracts.Development](worker.send("PUT ~/developments/work/reports/once", first))
		t.require(len(d.Attempts) == 1, "one reservation made %d attempts", len(d.Attempts))
	}
	stale := usage(1, 5)
	stale.Fence, stale.Revision = first.Fence, first.Revision
	worker.send("PUT ~/developments/work/reports/once", stale).refused(contracts.IdempotencyConflict)
	worker.send("PUT ~/developments/work/reports/stale", stale).refused(contracts.RevisionMismatch)
	worker.must(usage(1, 50))
	worker.report(usage(1, 49)).refused(contracts.InvalidRequest)

	d := worker.must(contracts.WorkerReport{Kind: contracts.ReportCandidate, Source: "not a source"})
	t.require(d.Attempts[0].Failure != nil && d.State == contracts.DevelopmentRunning,
		"a source that cannot be pushed gave %s", t.encode(d))
	giveUp := contracts.WorkerReport{Kind: contracts.ReportFailure, Code: "stuck", Message: "conformance", GiveUp: true}
	d = worker.must(giveUp)
	worker.report(usage(1, 60)).refused(contracts.LeaseLost)
	t.require(d.State == contracts.DevelopmentFailed && reflect.DeepEqual(t.cancelDevelopment("work"), d),
		"a development that was given up is %s, or has changed", d.State)
}

func developmentBudgets(t *checker) {
	t.install()
	single := t.startDevelopment("attempts", contracts.Budget{Attempts: 1})
	single.attempt(scripted.Source{Otherwise: scripted.Wrong}, nil)
	t.awaitDevelopment("attempts", contracts.DevelopmentFailed)
	t.startDevelopment("time", contracts.Budget{TimeMS: 1000})
	t.awaitDevelopment("time", contracts.DevelopmentFailed)

	capped := t.startDevelopment("capped", contracts.Budget{Tokens: 100})
	capped.report(reserve(new(int64(101)))).refused(contracts.BudgetExhausted)
	capped.attempt(scripted.Source{}, nil)
	t.require(t.awaitDevelopment("capped", contracts.DevelopmentSucceeded).Usage.Tokens == nil,
		"usage that was never reported is not null")
	t.startDevelopment("overrun", contracts.Budget{Tokens: 100}).attempt(scripted.Source{}, new(int64(101)))
	t.require(t.awaitDevelopment("overrun", contracts.DevelopmentFailed).Candidate == "",
		"a development over its budget yields a candidate")

	for id, tokens := range map[string]int64{"within": 100, "beyond": 101, "resolved": 0} {
		worker := t.startDevelopment(id, contracts.Budget{Tokens: 100})
		worker.must(reserve(nil))
		worker.must(worker.candidate(scripted.Source{}, nil))
		t.awaitDevelopment(id, contracts.DevelopmentUnknown)
		if tokens > 0 {
			worker.must(usage(1, tokens))
		} else {
			must[contracts.Development](t.admin.send("POST ~/developments/"+id+"/resolve", resolution))
		}
	}
	t.awaitDevelopment("within", contracts.DevelopmentSucceeded)
	t.awaitDevelopment("beyond", contracts.DevelopmentFailed)
	t.awaitDevelopment("resolved", contracts.DevelopmentFailed)
}

func developmentCancellation(t *checker) {
	t.install()
	confirm := contracts.WorkerReport{Kind: contracts.ReportCancelled}
	t.requestDevelopment("unclaimed", contracts.Budget{})
	t.require(t.cancelDevelopment("unclaimed").State == contracts.DevelopmentCancelled,
		"a request that nobody holds is not cancelled at once")

	worker := t.startDevelopment("confirmed", contracts.Budget{})
	worker.attempt(revision("confirmed", scripted.Hold), nil)
	t.eventually("the candidate is being tested", func() bool { return t.executor.Ran("confirmed") == 1 })
	t.require(t.cancelDevelopment("confirmed").State == contracts.DevelopmentCancelling,
		"a cancel was taken for a fact before its worker confirmed it")
	t.require(worker.must(confirm).State == contracts.DevelopmentCancelled,
		"a confirmed cancel did not end the development")
	t.eventually("the test's call is cancelled", func() bool {
		return len(items[contracts.Receipt](t.admin.get("~/invocations"))) == 0
	})

	worker = t.startDevelopment("beaten", contracts.Budget{})
	worker.must(reserve(new(int64(100))))
	t.cancelDevelopment("beaten")
	worker.must(worker.candidate(scripted.Source{}, nil))
	t.awaitDevelopment("beaten", contracts.DevelopmentSucceeded)

	t.requestDevelopment("silent", contracts.Budget{})
	worker = t.claim("silent", 5000)
	worker.must(reserve(new(int64(100))))
	t.cancelDevelopment("silent")
	t.awaitDevelopment("silent", contracts.DevelopmentUnknown)
	t.require(worker.must(confirm).State == contracts.DevelopmentCancelled,
		"a late confirmation did not end the development")
}

func developmentSurvivesACrash(t *checker) {
	t.install()
	t.startDevelopment("work", contracts.Budget{}).attempt(revision("work", scripted.Hold), nil)
	t.eventually("the candidate is being tested", func() bool { return t.executor.Ran("work") == 1 })
	t.crash(func() {
		t.confirmDown()
		t.executor.Finish("work")
	})
	t.awaitDevelopment("work", contracts.DevelopmentSucceeded)
	t.dispatchedOnce("work")
}
