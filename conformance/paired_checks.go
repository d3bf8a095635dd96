package conformance

import (
	"bytes"
	"math"
	"net/http"
	"slices"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

// holdoutSize is enough for 8 wins and no loss to pass a first attempt.
const holdoutSize = 24

// secret is in the input and the answer of every hidden case.
const secret = "sealed"

// answering is a revision that passes the visible case, gets the first count
// cases of the holdout right, and does otherwise with the rest.
func answering(count int, otherwise scripted.Action) scripted.Source {
	source := revision("base", scripted.Echo)
	for source.Otherwise = otherwise; count > 0; count-- {
		source.On[numbered(secret, count-1)] = scripted.Echo
	}
	return source
}

func (t *trial) holdoutCases() []contracts.Case {
	var tags []string
	for i := range holdoutSize {
		tags = append(tags, numbered(secret, i))
	}
	return t.proposal(scripted.Source{}, tags...).Cases
}

func (c caller) setPolicy(spec contracts.PolicySpec) answer {
	return c.send("PUT ~/tools/tool/policy", spec)
}

// installPaired releases a baseline, and then puts the tool under paired.v1. Each case of its holdout is given twice.
func (t *trial) installPaired(baseline scripted.Source, spec contracts.PolicySpec) contracts.PolicySpec {
	t.install(false)
	t.setUp(func() { t.ship(baseline) })
	admin, _ := t.key("governor", contracts.CanPolicyAdmin)
	if spec.Rule = contracts.RulePaired; spec.Evaluator == "" {
		stored := must[contracts.SuiteInfo](
			t, admin.send("POST ~/suites", contracts.SuiteRequest{Cases: slices.Repeat(t.holdoutCases(), 2)}),
		)
		t.require(
			stored.Cases == holdoutSize, "a holdout with each of %d cases twice has %d", holdoutSize, stored.Cases,
		)
		spec.Holdout = stored.Digest
	}
	return must[contracts.PolicyStatus](t, admin.setPolicy(spec)).Parameters
}

// counted requires that a decision shows an auditor these figures, and returns them.
func (t *trial) counted(e contracts.Evaluation, wins, losses, ties, excluded int) contracts.Statistics {
	t.require(e.Hidden != nil && e.Hidden.Statistics != nil, "an auditor is shown no statistics: %s", t.encode(e))
	s := *e.Hidden.Statistics
	t.require(
		s.Wins == wins && s.Losses == losses && s.Ties == ties && s.Excluded == excluded,
		"the statistics are %s; want %d wins, %d losses, %d ties and %d excluded", t.encode(s), wins, losses, ties,
		excluded,
	)
	t.require(
		(s.LowerBound > s.MinEffect) || e.Decision.Verdict != contracts.VerdictAccepted, "it is accepted on %s",
		t.encode(s),
	)
	return s
}

func pairedGate(t *trial) {
	t.installPaired(answering(4, scripted.Starve), contracts.PolicySpec{MaxFailureRate: new(0.5)})
	// Where load stops the baseline, a copy of it gains nothing by finishing.
	t.counted(t.decide(t.proposal(answering(holdoutSize, "")), contracts.VerdictRejected), 0, 0, holdoutSize, 0)

	must[contracts.Release](t, t.owner().rollback(1))
	for _, entry := range t.history() {
		must[contracts.Tool](t, t.owner().revoke(entry))
	}
	// With no usable release, each right answer is a win, and the floor is 0.5.
	// Those that the proposer also made visible do not count.
	var seen []string
	for i := range 12 {
		seen = append(seen, numbered(secret, i))
	}
	table := t.decide(t.proposal(answering(12, scripted.Wrong), seen...), contracts.VerdictRejected)
	t.counted(table, 0, 0, 12, 12)
	t.require(
		table.Attempt == 2, "after a rollback and a revocation, the second evaluation is attempt %d", table.Attempt,
	)
	t.decide(t.proposal(answering(holdoutSize-1, scripted.Lose)), contracts.VerdictIncomplete)
	must[contracts.Release](
		t, t.owner().publish(t.decide(t.proposal(answering(12, scripted.Wrong)), contracts.VerdictAccepted)),
	)

	few := t.counted(t.decide(t.proposal(answering(16, scripted.Wrong)), contracts.VerdictRejected), 4, 0, 20, 0)
	t.require(
		few.MoreCases != nil && *few.MoreCases > 0, "it does not say how many more cases are needed: %s", t.encode(few),
	)
	t.counted(t.decide(t.proposal(answering(0, scripted.Wrong)), contracts.VerdictRejected), 0, 12, 12, 0)
	regression := answering(holdoutSize, "")
	regression.On["base"] = scripted.Wrong
	t.decide(t.proposal(regression), contracts.VerdictRejected)
	t.counted(t.decide(t.proposal(answering(holdoutSize, "")), contracts.VerdictAccepted), 12, 0, 12, 0)
}

func errorBudget(t *trial) {
	spec := t.installPaired(answering(0, scripted.Wrong), contracts.PolicySpec{})
	spent := func(e contracts.Evaluation, attempt int) {
		t.require(e.Attempt == attempt, "evaluation %s is attempt %d; want %d", e.ID, e.Attempt, attempt)
	}
	useless := t.proposal(answering(1, scripted.Wrong))
	for range 2 { // the repeat gets the same decision, for nothing
		spent(t.decide(useless, contracts.VerdictRejected), 1)
	}

	held := must[contracts.Evaluation](t, t.owner().evaluate(t.proposal(answering(0, scripted.Hold))))
	must[contracts.Evaluation](t, t.owner().send("POST ~/evaluations/"+held.ID+"/cancel", nil))
	racers, gateways := make([]int, 3), t.gateways()
	t.together(len(racers), func(i int) {
		started := must[contracts.Evaluation](
			t, gateways[i%len(gateways)].evaluate(t.proposal(answering(2, scripted.Wrong))),
		)
		racers[i] = t.awaitDecision(started.ID).Attempt
	})
	slices.Sort(racers)
	t.require(slices.Equal(racers, []int{3, 4, 5}), "after a cancel, three racing evaluations are attempts %v", racers)

	// Neither a rollback and a return, nor a change of policy, gives anything back.
	must[contracts.Release](t, t.owner().rollback(1))
	must[contracts.Release](t, t.owner().rollback(2))
	spec.MaxP95WallMS = 60_000
	must[contracts.PolicyStatus](t, t.owner().setPolicy(spec))
	late := t.decide(t.proposal(answering(8, scripted.Wrong)), contracts.VerdictRejected)
	spent(late, 6)
	alpha := t.counted(late, 8, 0, 16, 0).Alpha
	t.require(math.Abs(alpha-0.05/42) < 1e-12, "attempt 6 spent %v", alpha)

	proposer, _ := t.key(
		"proposer", contracts.CanDevelop, contracts.CanEvaluate, contracts.CanPublish, contracts.CanAudit,
	)
	proposer.send("PUT ~/tools/tool/renewals/first", nil).refused(http.StatusForbidden, contracts.Forbidden)
	proposer.setPolicy(contracts.PolicySpec{Rule: contracts.RuleSuite}).refused(
		http.StatusForbidden, contracts.Forbidden,
	)
	must[contracts.PolicyStatus](t, t.owner().send("PUT ~/tools/tool/renewals/first", nil))
	spent(t.decide(t.proposal(answering(8, scripted.Wrong)), contracts.VerdictAccepted), 1)
}

func hiddenCasesStayHidden(t *trial) {
	spec := t.installPaired(answering(0, scripted.Wrong), contracts.PolicySpec{})
	proposer, _ := t.key(
		"proposer", contracts.CanDevelop, contracts.CanRead, contracts.CanEvaluate, contracts.CanInvoke,
		contracts.CanResolve,
	)
	mustPass := t.proposal(answering(holdoutSize, scripted.Hold), secret+"-must-pass")
	mustPass.Cases[0].Hidden = true
	proposer.evaluate(mustPass).refused(http.StatusForbidden, contracts.Forbidden)
	id := must[contracts.Evaluation](t, t.owner().evaluate(mustPass)).ID

	look := func(requests ...string) {
		for _, request := range requests {
			a := proposer.send(request, nil)
			t.require(
				a.status < http.StatusInternalServerError && !bytes.Contains(a.body, []byte(secret)) &&
					!bytes.Contains(a.body, []byte(`"hidden":`)),
				"%s, which shows something of the hidden cases",
				a,
			)
		}
	}
	t.eventually("the hidden case is running", func() bool { return len(t.executor.Received(secret+"-must-pass")) > 0 })
	look("GET ~/evaluations/" + id)
	t.require(
		len(must[contracts.Page[contracts.Receipt]](t, proposer.send("GET ~/invocations", nil)).Items) == 0,
		"the list of open calls shows a hidden one",
	)
	t.eventually("the evaluation ends", func() bool {
		t.executor.Finish(secret + "-must-pass")
		return must[contracts.Evaluation](t, t.owner().send("GET ~/evaluations/"+id, nil)).Decision != nil
	})

	shown := must[contracts.Evaluation](t, proposer.send("GET ~/evaluations/"+id, nil))
	t.require(
		shown.Decision.Verdict == contracts.VerdictAccepted && shown.Cases == 1 && shown.Done == 1 &&
			shown.Decision.Candidate == contracts.Tally{Passed: 1},
		"the proposer is shown %s; want the verdict, and the counts of the one visible case",
		t.encode(shown),
	)
	must[contracts.Release](t, t.owner().publish(shown))
	look(
		"GET ~/evaluations/"+id, "GET ~/evaluations/"+id+"/cases", "POST ~/evaluations/"+id+"/cancel",
		"GET ~/tools/tool", "GET ~/tools/tool/cases", "GET ~/tools/tool/policy",
	)
	for _, request := range []string{"GET ~/evaluations/" + id + "/export", "GET ~/suites/" + string(spec.Holdout), "GET ~/suites/" + string(shown.HiddenSuite), "GET ~/suites"} {
		proposer.send(request, nil).refused(http.StatusForbidden, contracts.Forbidden)
	}

	export := must[contracts.Export](t, t.owner().send("GET ~/evaluations/"+id+"/export", nil))
	t.require(
		len(export.HiddenTrials.Holdout) == holdoutSize && len(export.HiddenTrials.Cases) == 1,
		"the export lacks hidden trials",
	)
	for _, trial := range []contracts.Trial{export.HiddenTrials.Holdout[0], export.HiddenTrials.Cases[0]} {
		call := trial.Candidate.Invocation
		t.owner().status(call).is(contracts.StateSucceeded)
		for _, a := range []answer{proposer.status(call), proposer.cancel(call), proposer.send("POST ~/invocations/"+call+"/resolve", contracts.ResolveRequest{Reason: "conformance"})} {
			a.refused(http.StatusNotFound, contracts.NotFound)
		}
	}
	calls := func(c caller) (sum int64) {
		for _, total := range must[contracts.Page[contracts.UsageTotal]](t, c.send("GET ~/usage", nil)).Items {
			sum += total.Calls
		}
		return sum
	}
	t.eventually("an auditor's usage has the hidden calls", func() bool { return calls(t.owner()) > 2*holdoutSize })
	t.require(calls(proposer) < holdoutSize, "the proposer's usage shows the hidden calls")

	networked := t.proposal(answering(holdoutSize, ""))
	networked.Push.Profile = t.openNetwork(tool)
	spec.LiveEval = true
	must[contracts.PolicyStatus](t, t.owner().send("PUT ~/tools/tool/policy", spec))
	t.owner().evaluate(networked).refused(http.StatusConflict, contracts.ReferenceMismatch)
}

func scoresAndCeilings(t *trial) {
	spec := t.installPaired(answering(0, scripted.Wrong), contracts.PolicySpec{})
	scores := map[string]float64{`"wrong"`: 0.25}
	for i := range holdoutSize {
		scores[string(t.encode(numbered(secret, i)))] = 0.75
	}
	scorer := must[contracts.Artifact](
		t, t.owner().persist("POST ~/tools/scorer/artifacts", t.proposal(scripted.Source{Scores: scores}).Push),
	)
	spec.Scorer = contracts.Scorer{Tool: "scorer", Artifact: scorer.Digest}

	under := func(change func(*contracts.PolicySpec), source scripted.Source, want contracts.Verdict) contracts.Evaluation {
		changed := spec
		change(&changed)
		must[contracts.PolicyStatus](t, t.owner().setPolicy(changed))
		must[contracts.PolicyStatus](t, t.owner().send("PUT ~/tools/tool/renewals/"+t.name(), nil))
		return t.decide(t.proposal(source), want)
	}
	good, brittle := answering(holdoutSize, ""), answering(holdoutSize-2, scripted.Fail)
	accepted := under(func(*contracts.PolicySpec) {}, good, contracts.VerdictAccepted)
	gain := t.counted(accepted, holdoutSize, 0, 0, 0).MeanGain
	t.require(math.Abs(gain-0.5) < 1e-9, "the mean gain from 0.25 to 0.75 is %v", gain)
	under(func(s *contracts.PolicySpec) { s.MinEffect = 0.5 }, good, contracts.VerdictRejected)
	t.owner().publish(accepted).refused(http.StatusConflict, contracts.DecisionStale)

	used := scripted.Measured()
	under(func(s *contracts.PolicySpec) { s.MaxMeanCPUMS = *used.CPUMS - 1 }, good, contracts.VerdictRejected)
	under(func(s *contracts.PolicySpec) { s.MaxP95WallMS = *used.WallMS - 1 }, good, contracts.VerdictRejected)
	under(func(s *contracts.PolicySpec) { s.MaxFailureRate = new(0.05) }, brittle, contracts.VerdictRejected)
	under(func(s *contracts.PolicySpec) {
		s.MaxFailureRate, s.MaxMeanCPUMS, s.MaxP95WallMS = new(0.1), *used.CPUMS, *used.WallMS
	}, brittle, contracts.VerdictAccepted)
	t.owner().setPolicy(contracts.PolicySpec{Rule: "paired.v0"}).refused(
		http.StatusUnprocessableEntity, contracts.UnknownPolicy,
	)
}

func separateRoles(t *trial) {
	t.install(false)
	admin, _ := t.key("governor", contracts.CanPolicyAdmin)
	before := t.decide(t.proposal(scripted.Source{Revision: "before"}), contracts.VerdictAccepted)
	must[contracts.PolicyStatus](
		t, admin.send("PUT ~/policy", contracts.PolicySpec{Rule: contracts.RuleSuite, SeparatePublisher: true}),
	)
	t.owner().publish(before).refused(http.StatusConflict, contracts.DecisionStale)

	author, _ := t.key("author", contracts.CanDevelop)
	evaluator, _ := t.key("evaluator", contracts.CanEvaluate)
	must[contracts.Artifact](
		t, author.persist("POST ~/tools/tool/artifacts", t.proposal(scripted.Source{Revision: "after"}).Push),
	)
	accepted := t.awaitDecision(
		must[contracts.Evaluation](t, evaluator.evaluate(contracts.EvaluationRequest{Tool: tool})).ID,
	)
	authorAgain, _ := t.key("author", contracts.CanPublish)
	authorAgain.publish(accepted).refused(http.StatusForbidden, contracts.Forbidden)
	publisher, _ := t.key("publisher", contracts.CanPublish)
	must[contracts.Release](t, publisher.publish(accepted))
}

func breakingChange(t *trial) {
	t.install(false)
	reshape := func(input string) contracts.Evaluation {
		proposal := t.proposal(revision("base", scripted.Echo))
		proposal.Push.InputSchema = []byte(input)
		return t.decide(proposal, contracts.VerdictAccepted)
	}
	must[contracts.Release](t, t.owner().publish(reshape(`{"type": "object"}`)))
	stricter := reshape(`{"type": "object", "required": ["value"]}`)
	t.owner().publish(stricter).refused(http.StatusConflict, contracts.BreakingChange)
	must[contracts.Release](
		t,
		t.owner().send(
			"POST ~/tools/tool/releases", contracts.PublishRequest{Decision: stricter.ID, AllowBreaking: true},
		),
	)
}

func evaluationSurvivesACrash(t *trial) {
	t.installPaired(answering(0, scripted.Wrong), contracts.PolicySpec{})
	source, held := answering(holdoutSize, ""), numbered(secret, 0)
	source.On[held] = scripted.Hold
	started := must[contracts.Evaluation](t, t.owner().evaluate(t.proposal(source)))
	t.eventually("it shows progress, and waits on one case", func() bool {
		hidden := must[contracts.Evaluation](t, t.owner().send("GET ~/evaluations/"+started.ID, nil)).Hidden
		return hidden != nil && hidden.Done > 0 && len(t.executor.Received(held)) > 0
	})
	t.crash(t.confirmDown)

	var decided contracts.Evaluation
	t.eventually("it ends", func() bool {
		t.executor.Finish(held)
		decided = must[contracts.Evaluation](t, t.owner().persist("GET ~/evaluations/"+started.ID, nil))
		return decided.Decision != nil
	})
	t.counted(decided, holdoutSize, 0, 0, 0)
	t.require(decided.Attempt == 1, "resuming made it attempt %d", decided.Attempt)
	for i := range holdoutSize {
		ran := t.executor.Ran(numbered(secret, i))
		t.require(ran == 2, "a case ran %d times; want once for each side", ran)
	}
}
