package conformance

import (
	"bytes"
	"net/http"
	"reflect"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

func repairLineage(t *trial) {
	t.install(false)
	parent := t.ship(revision("broken", scripted.Fail))
	failed := t.owner().call("broken", "").is(contracts.StateFailed)
	request := contracts.DevelopmentRequest{Tool: tool, From: "broken"}
	must[contracts.Development](t, t.owner().persist("PUT ~/developments/fix", request))
	worker := t.take("fix", 600_000)

	worker.attempt(revision("broken", scripted.Fail), new(int64(10)))
	first := t.reaches("fix", contracts.DevelopmentRunning).Attempts[0]
	detail := must[contracts.AttemptDetail](t, worker.send("GET ~/developments/fix/attempts/1", nil))
	t.require(
		first.State == contracts.AttemptFailed && len(detail.Receipts) == 2 && len(detail.Failures) == 1,
		"a wrong repair gave %s and %s", t.encode(first), t.encode(detail),
	)
	worker.attempt(scripted.Source{}, new(int64(20)))
	d := t.reaches("fix", contracts.DevelopmentSucceeded)
	t.require(
		reflect.DeepEqual(d.Attempts[0], first) && d.Usage.Tokens != nil && *d.Usage.Tokens == 30,
		"the history of a repair is %s", t.encode(d),
	)

	replayed := must[contracts.Development](t, t.owner().send("PUT ~/developments/fix", request))
	t.require(reflect.DeepEqual(replayed, d), "a repeated request gave %s", t.encode(replayed))
	request.Objective = "another"
	t.owner().send("PUT ~/developments/fix", request).conflict(contracts.IdempotencyConflict)

	candidate := must[contracts.Artifact](t, t.owner().send("GET ~/tools/tool/artifacts/"+string(d.Candidate), nil))
	t.require(
		candidate.Parent == parent.Artifact && candidate.Request == "fix" &&
			candidate.Repairs.Result == failed.Evidence.Result,
		"the candidate's lineage is %s",
		t.encode(candidate),
	)
	t.require(
		t.owner().call("before", "").receipt().ArtifactDigest == parent.Artifact,
		"a development released its candidate",
	)
	e := t.decide(contracts.EvaluationRequest{Tool: tool, Artifact: string(d.Candidate)}, contracts.VerdictAccepted)
	must[contracts.Release](t, t.owner().publish(e))
	t.decide(t.proposal(revision("broken", scripted.Fail)), contracts.VerdictRejected)
	t.require(
		must[contracts.Release](t, t.owner().rollback(0)).Artifact == parent.Artifact,
		"a rollback did not restore the parent",
	)
}

func repairUndoesNothing(t *trial) {
	t.install(false)
	t.ship(revision("broken", scripted.Fail))
	t.owner().call("broken", "").is(contracts.StateFailed)
	newer := t.ship(scripted.Source{Revision: "newer"})

	request := contracts.DevelopmentRequest{Tool: tool, From: "broken"}
	must[contracts.Development](t, t.owner().persist("PUT ~/developments/fix", request))
	t.take("fix", 600_000).attempt(scripted.Source{}, nil)
	d := t.reaches("fix", contracts.DevelopmentSucceeded)
	e := t.decide(contracts.EvaluationRequest{Tool: tool, Artifact: string(d.Candidate)}, contracts.VerdictAccepted)
	t.owner().publish(e).conflict(contracts.ReleaseMismatch)
	t.require(d.Undoes == newer.Number, "the repair says that it undoes release %d; want %d", d.Undoes, newer.Number)

	request.Ship = true
	t.owner().persist("PUT ~/developments/shipped", request).conflict(contracts.ReleaseMismatch)
	t.owner().send("GET ~/developments/shipped", nil).refused(http.StatusNotFound, contracts.NotFound)
	must[contracts.Release](
		t, t.owner().send("POST ~/tools/tool/releases", contracts.PublishRequest{Decision: e.ID, AllowUndo: true}),
	)
}

func workersOnlyReport(t *trial) {
	t.install(false)
	guarded := t.proposal(scripted.Source{Revision: "guarded"}, secret)
	guarded.Cases[0].Hidden = true
	e := t.decide(guarded, contracts.VerdictAccepted)
	must[contracts.Release](t, t.owner().publish(e))
	hiddenCall := must[contracts.Export](t, t.owner().send("GET ~/evaluations/"+e.ID+"/export", nil)).HiddenTrials.Cases[0].Candidate.Invocation
	for _, request := range []contracts.DevelopmentRequest{{Tool: tool, From: hiddenCall, Expected: []byte(`1`)}, {Tool: tool, Objective: "conform", Cases: guarded.Cases}} {
		a := t.owner().send("PUT ~/developments/leak", request)
		t.require(
			a.status == http.StatusBadRequest || a.status == http.StatusUnprocessableEntity,
			"%s; want a refusal to show a model a hidden case", a,
		)
	}

	before := len(t.executor.Received(secret))
	worker := t.begin("work", contracts.Budget{})
	brief := worker.send("GET ~/developments/work/brief", nil)
	t.require(
		len(must[contracts.Brief](t, brief).Cases) == 2 && !bytes.Contains(brief.body, []byte(secret)),
		"%s; want the two visible cases alone", brief,
	)
	worker.attempt(scripted.Source{}, nil)
	d := t.reaches("work", contracts.DevelopmentSucceeded)
	t.dispatched(secret, before)
	for _, a := range []answer{
		worker.evaluate(contracts.EvaluationRequest{Tool: tool, Artifact: string(d.Candidate)}), worker.publish(e), worker.call("called", ""),
		worker.push(tool, *guarded.Push), worker.send("PUT ~/developments/own", contracts.DevelopmentRequest{Tool: tool, Objective: "conform"}),
	} {
		a.refused(http.StatusForbidden, contracts.Forbidden)
	}
}

func fencedLeases(t *trial) {
	t.install(false)
	t.commission("work", contracts.Budget{})
	late := t.take("work", 5000)
	late.must(reserve(new(int64(500))))
	successor := t.take("work", 600_000)
	d := t.development("work")
	lost := d.Attempts[0]
	t.require(
		successor.fence > late.fence && lost.State == contracts.AttemptFailed && lost.Tokens == nil,
		"after a lapse, the development is %s", t.encode(d),
	)
	t.require(
		d.Usage.Tokens == nil && d.Usage.Charged != nil && *d.Usage.Charged == 500,
		"a lost call of up to 500 tokens counts as %s", t.encode(d.Usage),
	)

	late.report(late.candidate(scripted.Source{}, nil)).conflict(contracts.LeaseLost)
	late.send("POST ~/developments/work/renew", contracts.RenewalRequest{Fence: late.fence}).conflict(
		contracts.LeaseLost,
	)
	hand{late.caller, "work", successor.fence}.report(reserve(nil)).conflict(contracts.LeaseLost)
	d = late.must(usage(1, 40))
	t.require(d.Usage.Tokens != nil && *d.Usage.Tokens == 40, "late usage gave %s", t.encode(d.Usage))
	successor.attempt(scripted.Source{}, nil)
	t.reaches("work", contracts.DevelopmentSucceeded)
}

func reportsAreChecked(t *trial) {
	t.install(false)
	worker := t.begin("work", contracts.Budget{})
	worker.report(worker.candidate(scripted.Source{}, nil)).refused(http.StatusBadRequest, contracts.InvalidRequest)

	first := reserve(nil)
	first.Fence, first.Revision = worker.fence, t.development("work").Revision
	for range 2 {
		d := must[contracts.Development](t, worker.send("PUT ~/developments/work/reports/once", first))
		t.require(len(d.Attempts) == 1, "one reservation made %d attempts", len(d.Attempts))
	}
	stale := usage(1, 5)
	stale.Fence, stale.Revision = first.Fence, first.Revision
	worker.send("PUT ~/developments/work/reports/once", stale).conflict(contracts.IdempotencyConflict)
	worker.send("PUT ~/developments/work/reports/stale", stale).conflict(contracts.RevisionMismatch)
	worker.must(usage(1, 50))
	worker.report(usage(1, 49)).refused(http.StatusBadRequest, contracts.InvalidRequest)

	d := worker.must(contracts.WorkerReport{Kind: contracts.ReportCandidate, Source: "not a source"})
	t.require(
		d.Attempts[0].Failure != nil && d.State == contracts.DevelopmentRunning,
		"a source that cannot be pushed gave %s", t.encode(d),
	)
	d = worker.must(
		contracts.WorkerReport{Kind: contracts.ReportFailure, Code: "stuck", Message: "conformance", GiveUp: true},
	)
	worker.report(usage(1, 60)).conflict(contracts.LeaseLost)
	t.require(
		d.State == contracts.DevelopmentFailed && reflect.DeepEqual(t.cancelDevelopment("work"), d),
		"a development that was given up is %s, or has changed", d.State,
	)
}

func developmentBudgets(t *trial) {
	t.install(false)
	t.begin("attempts", contracts.Budget{Attempts: 1}).attempt(scripted.Source{Otherwise: scripted.Wrong}, nil)
	t.reaches("attempts", contracts.DevelopmentFailed)
	t.begin("time", contracts.Budget{TimeMS: 1000})
	t.reaches("time", contracts.DevelopmentFailed)

	capped := t.begin("capped", contracts.Budget{Tokens: 100})
	capped.report(reserve(new(int64(101)))).conflict(contracts.BudgetExhausted)
	capped.attempt(scripted.Source{}, nil)
	t.require(
		t.reaches("capped", contracts.DevelopmentSucceeded).Usage.Tokens == nil,
		"usage that was never reported is not null",
	)
	t.begin("overrun", contracts.Budget{Tokens: 100}).attempt(scripted.Source{}, new(int64(101)))
	t.require(
		t.reaches("overrun", contracts.DevelopmentFailed).Candidate == "",
		"a development over its budget yields a candidate",
	)

	for id, tokens := range map[string]int64{"within": 100, "beyond": 101, "resolved": 0} {
		worker := t.begin(id, contracts.Budget{Tokens: 100})
		worker.must(reserve(nil))
		worker.must(worker.candidate(scripted.Source{}, nil))
		t.reaches(id, contracts.DevelopmentUnknown)
		if tokens > 0 {
			worker.must(usage(1, tokens))
		} else {
			must[contracts.Development](
				t,
				t.owner().send("POST ~/developments/"+id+"/resolve", contracts.ResolveRequest{Reason: "conformance"}),
			)
		}
	}
	t.reaches("within", contracts.DevelopmentSucceeded)
	t.reaches("beyond", contracts.DevelopmentFailed)
	t.reaches("resolved", contracts.DevelopmentFailed)
}

func developmentCancellation(t *trial) {
	t.install(false)
	confirm := contracts.WorkerReport{Kind: contracts.ReportCancelled}
	t.commission("unclaimed", contracts.Budget{})
	t.require(
		t.cancelDevelopment("unclaimed").State == contracts.DevelopmentCancelled,
		"a request that nobody holds is not cancelled at once",
	)

	worker := t.begin("confirmed", contracts.Budget{})
	worker.attempt(revision("confirmed", scripted.Hold), nil)
	t.eventually("the candidate is being tested", func() bool { return t.executor.Ran("confirmed") == 1 })
	t.require(
		t.cancelDevelopment("confirmed").State == contracts.DevelopmentCancelling,
		"a cancel was taken for a fact before its worker confirmed it",
	)
	t.require(
		worker.must(confirm).State == contracts.DevelopmentCancelled, "a confirmed cancel did not end the development",
	)
	t.eventually("the test's call is cancelled", func() bool {
		return len(must[contracts.Page[contracts.Receipt]](t, t.owner().send("GET ~/invocations", nil)).Items) == 0
	})

	worker = t.begin("beaten", contracts.Budget{})
	worker.must(reserve(new(int64(100))))
	t.cancelDevelopment("beaten")
	worker.must(worker.candidate(scripted.Source{}, nil))
	t.reaches("beaten", contracts.DevelopmentSucceeded)

	t.commission("silent", contracts.Budget{})
	worker = t.take("silent", 5000)
	worker.must(reserve(new(int64(100))))
	t.cancelDevelopment("silent")
	t.reaches("silent", contracts.DevelopmentUnknown)
	t.require(
		worker.must(confirm).State == contracts.DevelopmentCancelled, "a late confirmation did not end the development",
	)
}

func developmentSurvivesACrash(t *trial) {
	t.install(false)
	t.begin("work", contracts.Budget{}).attempt(revision("work", scripted.Hold), nil)
	t.eventually("the candidate is being tested", func() bool { return t.executor.Ran("work") == 1 })
	t.crash(func() {
		t.confirmDown()
		t.executor.Finish("work")
	})
	t.reaches("work", contracts.DevelopmentSucceeded)
	t.dispatched("work", 1)
}
