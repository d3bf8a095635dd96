package conformance

import (
	"bytes"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
)

// installHidden releases a second revision under suite.v1, with one hidden case, whose tag is hiddenTag.
func (t *checker) installHidden() (second contracts.Release) {
	t.install()
	t.setUp(func() { second = t.release(t.hiddenProposal(scripted.Source{Revision: "guarded"}, hiddenTag)) })
	return second
}

// hiddenProposal is a revision with one hidden case.
func (t *checker) hiddenProposal(source scripted.Source, tag string) contracts.EvaluationRequest {
	request := t.proposal(source, tag)
	request.Cases[0].Hidden = true
	return request
}

func hiddenEvaluationsAreCapped(t *checker) {
	second := t.installHidden()
	fresh := func() contracts.EvaluationRequest { return t.proposal(scripted.Source{Revision: t.name()}) }
	exhausted := func() { t.admin.evaluate(fresh()).refused(contracts.BudgetExhausted) }
	left := func(want int) {
		status := must[contracts.PolicyStatus](t.admin.get("~/tools/tool/policy"))
		t.require(status.HiddenLeft != nil && *status.HiddenLeft == want,
			"the policy is %s; want %d evaluations left", t.encode(status), want)
	}
	t.rejects(t.proposal(revision("base", scripted.Wrong)))
	guess := t.proposal(revision(hiddenTag, scripted.Wrong))
	rejected := t.rejects(guess)

	// The guess was counted, and the candidate that failed a visible case was not.
	const want, racers = contracts.MaxHiddenEvaluations - 1, contracts.MaxHiddenEvaluations + 2
	var started atomic.Int64
	t.together(racers, func(i int) {
		a := t.gateway(i).evaluate(fresh())
		if !a.accepted() {
			a.refused(contracts.BudgetExhausted)
			return
		}
		started.Add(1)
		must[contracts.Evaluation](t.admin.retry("POST ~/evaluations/"+must[contracts.Evaluation](a).ID+"/cancel", nil))
	})
	t.require(started.Load() == want,
		"%d of %d racing evaluations on hidden cases started; want %d", started.Load(), racers, want)
	left(0)
	t.require(t.rejects(guess).ID == rejected.ID, "asking again about a rejected candidate started an evaluation")

	t.setPolicy(contracts.PolicySpec{Rule: contracts.RuleSuite, SeparatePublisher: true})
	exhausted()
	t.rollback(1)
	exhausted()
	t.rollback(second.Number)
	t.revoke(second)
	exhausted()

	must[contracts.PolicyStatus](t.admin.renew("first"))
	left(contracts.MaxHiddenEvaluations)
	t.accepts(fresh())
	left(contracts.MaxHiddenEvaluations - 1)
}

// hiddenVerdictsComeInSteps requires only that a verdict is not early, so a slow target cannot fail it.
func hiddenVerdictsComeInSteps(t *checker) {
	const step, clockError = 2 * time.Second, 100 * time.Millisecond
	t.installHidden()
	proposer := t.key("proposer", contracts.CanDevelop, contracts.CanEvaluate, contracts.CanRead)
	takes := func(least time.Duration, do scripted.Action, meanwhile func()) {
		start := time.Now()
		e := proposer.startEvaluation(t.proposal(revision(hiddenTag, do)))
		meanwhile()
		t.eventually("evaluation "+e.ID+" has a decision", func() bool {
			t.executor.Finish(hiddenTag)
			return must[contracts.Evaluation](proposer.get("~/evaluations/"+e.ID+"?wait_ms=200")).Decision != nil
		})
		took := time.Since(start)
		t.require(took > least-clockError,
			"a verdict on hidden cases came after %v; want none before %v", took.Round(time.Millisecond), least)
	}
	takes(step, scripted.Wrong, func() {})

	before := t.executor.Ran(hiddenTag)
	takes(2*step, scripted.Hold, func() {
		t.eventually("the hidden case is running", func() bool { return t.executor.Ran(hiddenTag) > before })
		wait.Sleep(t.ctx, step+clockError)
	})
}

func hiddenCasesStayHidden(t *checker) {
	spec := t.installPaired(answering(0, scripted.Wrong), contracts.PolicySpec{})
	proposer := t.key("proposer",
		contracts.CanDevelop, contracts.CanRead, contracts.CanEvaluate, contracts.CanInvoke, contracts.CanResolve)
	mustPass := t.hiddenProposal(answering(holdoutSize, scripted.Hold), hiddenTag+"-must-pass")
	proposer.evaluate(mustPass).refused(contracts.Forbidden)
	id := t.admin.startEvaluation(mustPass).ID

	look := func(requests ...string) {
		for _, request := range requests {
			a := proposer.send(request, nil)
			leaks := bytes.Contains(a.body, []byte(hiddenTag)) || bytes.Contains(a.body, []byte(`"hidden":`))
			t.require(a.status < http.StatusInternalServerError && !leaks,
				"%s, which shows something of the hidden cases", a)
		}
	}
	t.awaitDispatch(hiddenTag + "-must-pass")
	look("GET ~/evaluations/" + id)
	t.require(len(items[contracts.Receipt](proposer.get("~/invocations"))) == 0,
		"the list of open calls shows a hidden one")
	t.eventually("the evaluation ends", func() bool {
		t.executor.Finish(hiddenTag + "-must-pass")
		return must[contracts.Evaluation](t.admin.get("~/evaluations/"+id)).Decision != nil
	})

	shown := must[contracts.Evaluation](proposer.get("~/evaluations/" + id))
	t.require(shown.Decision.Verdict == contracts.VerdictAccepted && shown.Cases == 1 && shown.Done == 1 &&
		shown.Decision.Candidate == contracts.Tally{Passed: 1},
		"the proposer is shown %s; want the verdict, and the counts of the one visible case", t.encode(shown))
	must[contracts.Release](t.admin.publish(shown))
	look("GET ~/evaluations/"+id, "GET ~/evaluations/"+id+"/cases", "POST ~/evaluations/"+id+"/cancel",
		"GET ~/tools/tool", "GET ~/tools/tool/cases", "GET ~/tools/tool/policy")
	proposer.get("~/evaluations/" + id + "/export").refused(contracts.Forbidden)
	for _, path := range []string{"/" + string(spec.Holdout), "/" + string(shown.HiddenSuite), ""} {
		proposer.get("~/suites" + path).refused(contracts.Forbidden)
	}

	export := t.export(id)
	t.require(len(export.HiddenResults.Holdout) == holdoutSize && len(export.HiddenResults.Cases) == 1,
		"the export lacks hidden trials")
	for _, run := range []contracts.CaseResult{export.HiddenResults.Holdout[0], export.HiddenResults.Cases[0]} {
		call := run.Candidate.Invocation
		t.admin.status(call).is(contracts.StateSucceeded)
		for _, a := range []answer{proposer.status(call), proposer.cancel(call), proposer.resolve(call)} {
			a.refused(contracts.NotFound)
		}
	}
	calls := func(c caller) (sum int64) {
		for _, total := range items[contracts.UsageTotal](c.get("~/usage")) {
			sum += total.Calls
		}
		return sum
	}
	t.eventually("an auditor's usage has the hidden calls", func() bool { return calls(t.admin) > 2*holdoutSize })
	t.require(calls(proposer) < holdoutSize, "the proposer's usage shows the hidden calls")

	networked := t.proposal(answering(holdoutSize, ""))
	networked.Push.Profile = t.grantNetwork(tool)
	spec.LiveEval = true
	t.setPolicy(spec)
	t.admin.evaluate(networked).refused(contracts.ReferenceMismatch)
}
