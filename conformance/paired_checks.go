package conformance

import (
	"math"
	"slices"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

// holdoutSize is enough for 8 wins and no loss to pass a first attempt.
const holdoutSize = 24

// hiddenTag is in the input and the answer of every hidden case.
const hiddenTag = "sealed"

// answering is a revision that passes the visible case, gets the first count
// cases of the holdout right, and does otherwise with the rest.
func answering(count int, otherwise scripted.Action) scripted.Source {
	source := revision("base", scripted.Echo)
	source.Otherwise = otherwise
	for _, tag := range holdoutTags(count) {
		source.On[tag] = scripted.Echo
	}
	return source
}

// holdoutTags are the tags of the holdout's first cases.
func holdoutTags(count int) (tags []string) {
	for i := range count {
		tags = append(tags, numbered(hiddenTag, i))
	}
	return tags
}

// installPaired releases a baseline, and then puts the tool under paired.v1. Each case of its holdout is given twice.
func (t *checker) installPaired(baseline scripted.Source, spec contracts.PolicySpec) contracts.PolicySpec {
	t.install()
	t.setUp(func() { t.ship(baseline) })
	admin := t.key("governor", contracts.CanPolicyAdmin)
	spec.Rule = contracts.RulePaired
	if spec.Evaluator == "" {
		stored := admin.storeSuite(slices.Repeat(t.cases(holdoutTags(holdoutSize)...), 2))
		t.require(stored.Cases == holdoutSize,
			"a holdout with each of %d cases twice has %d", holdoutSize, stored.Cases)
		spec.Holdout = stored.Digest
	}
	return must[contracts.PolicyStatus](admin.setPolicy(spec)).Parameters
}

// hasStatistics requires that a decision shows an auditor these figures, and returns them.
func (t *checker) hasStatistics(e contracts.Evaluation, wins, losses, ties, excluded int) contracts.Statistics {
	t.require(e.Hidden != nil && e.Hidden.Statistics != nil, "an auditor is shown no statistics: %s", t.encode(e))
	s := *e.Hidden.Statistics
	t.require(s.Wins == wins && s.Losses == losses && s.Ties == ties && s.Excluded == excluded,
		"the statistics are %s; want %d wins, %d losses, %d ties and %d excluded",
		t.encode(s), wins, losses, ties, excluded)
	t.require((s.LowerBound > s.MinEffect) || e.Decision.Verdict != contracts.VerdictAccepted,
		"it is accepted on %s", t.encode(s))
	return s
}

func pairedGate(t *checker) {
	t.installPaired(answering(4, scripted.Starve), contracts.PolicySpec{MaxFailureRate: new(0.5)})
	// Where load stops the baseline, a copy of it gains nothing by finishing.
	t.hasStatistics(t.rejects(t.proposal(answering(holdoutSize, ""))), 0, 0, holdoutSize, 0)

	t.rollback(1)
	for _, entry := range t.history() {
		t.revoke(entry)
	}
	// With no usable release, each right answer is a win, and the floor is 0.5.
	// Those that the proposer also made visible do not count.
	table := t.rejects(t.proposal(answering(12, scripted.Wrong), holdoutTags(12)...))
	t.hasStatistics(table, 0, 0, 12, 12)
	t.require(table.Attempt == 2,
		"after a rollback and a revocation, the second evaluation is attempt %d", table.Attempt)
	t.decide(t.proposal(answering(holdoutSize-1, scripted.Lose)), contracts.VerdictIncomplete)
	t.release(t.proposal(answering(12, scripted.Wrong)))

	few := t.hasStatistics(t.rejects(t.proposal(answering(16, scripted.Wrong))), 4, 0, 20, 0)
	t.require(few.MoreCases != nil && *few.MoreCases > 0,
		"it does not say how many more cases are needed: %s", t.encode(few))
	t.hasStatistics(t.rejects(t.proposal(answering(0, scripted.Wrong))), 0, 12, 12, 0)
	regression := answering(holdoutSize, "")
	regression.On["base"] = scripted.Wrong
	t.rejects(t.proposal(regression))
	t.hasStatistics(t.accepts(t.proposal(answering(holdoutSize, ""))), 12, 0, 12, 0)
}

func errorBudget(t *checker) {
	spec := t.installPaired(answering(0, scripted.Wrong), contracts.PolicySpec{})
	spent := func(e contracts.Evaluation, attempt int) {
		t.require(e.Attempt == attempt, "evaluation %s is attempt %d; want %d", e.ID, e.Attempt, attempt)
	}
	useless := t.proposal(answering(1, scripted.Wrong))
	for range 2 { // the repeat gets the same decision, for nothing
		spent(t.rejects(useless), 1)
	}

	held := t.admin.startEvaluation(t.proposal(answering(0, scripted.Hold)))
	must[contracts.Evaluation](t.admin.cancelEvaluation(held))
	racers := make([]int, 3)
	t.together(len(racers), func(i int) {
		started := t.gateway(i).startEvaluation(t.proposal(answering(2, scripted.Wrong)))
		racers[i] = t.awaitDecision(started.ID).Attempt
	})
	slices.Sort(racers)
	t.require(slices.Equal(racers, []int{3, 4, 5}), "after a cancel, three racing evaluations are attempts %v", racers)

	// Neither a rollback and a return, nor a change of policy, gives anything back.
	t.rollback(1)
	t.rollback(2)
	spec.MaxP95WallMS = 60_000
	t.setPolicy(spec)
	late := t.rejects(t.proposal(answering(8, scripted.Wrong)))
	spent(late, 6)
	alpha := t.hasStatistics(late, 8, 0, 16, 0).Alpha
	t.require(math.Abs(alpha-0.05/42) < 1e-12, "attempt 6 spent %v", alpha)

	proposer := t.key("proposer", contracts.CanDevelop, contracts.CanEvaluate, contracts.CanPublish, contracts.CanAudit)
	proposer.renew("first").refused(contracts.Forbidden)
	proposer.setPolicy(plainPolicy).refused(contracts.Forbidden)
	must[contracts.PolicyStatus](t.admin.renew("first"))
	spent(t.accepts(t.proposal(answering(8, scripted.Wrong))), 1)
}

func scoresAndCeilings(t *checker) {
	spec := t.installPaired(answering(0, scripted.Wrong), contracts.PolicySpec{})
	scores := map[string]float64{`"wrong"`: 0.25}
	for _, tag := range holdoutTags(holdoutSize) {
		scores[string(t.encode(tag))] = 0.75
	}
	scorer := must[contracts.Artifact](t.admin.push("scorer", *t.proposal(scripted.Source{Scores: scores}).Push))
	spec.Scorer = contracts.Scorer{Tool: "scorer", Artifact: scorer.Digest}

	type change func(*contracts.PolicySpec)
	under := func(apply change, source scripted.Source, want contracts.Verdict) contracts.Evaluation {
		changed := spec
		apply(&changed)
		t.setPolicy(changed)
		must[contracts.PolicyStatus](t.admin.renew(t.name()))
		return t.decide(t.proposal(source), want)
	}
	good, brittle := answering(holdoutSize, ""), answering(holdoutSize-2, scripted.Fail)
	accepted := under(func(*contracts.PolicySpec) {}, good, contracts.VerdictAccepted)
	gain := t.hasStatistics(accepted, holdoutSize, 0, 0, 0).MeanGain
	t.require(math.Abs(gain-0.5) < 1e-9, "the mean gain from 0.25 to 0.75 is %v", gain)
	under(func(s *contracts.PolicySpec) { s.MinEffect = 0.5 }, good, contracts.VerdictRejected)
	t.admin.publish(accepted).refused(contracts.DecisionStale)

	used := scripted.Measured()
	under(func(s *contracts.PolicySpec) { s.MaxMeanCPUMS = *used.CPUMS - 1 }, good, contracts.VerdictRejected)
	under(func(s *contracts.PolicySpec) { s.MaxP95WallMS = *used.WallMS - 1 }, good, contracts.VerdictRejected)
	under(func(s *contracts.PolicySpec) { s.MaxFailureRate = new(0.05) }, brittle, contracts.VerdictRejected)
	under(func(s *contracts.PolicySpec) {
		s.MaxFailureRate, s.MaxMeanCPUMS, s.MaxP95WallMS = new(0.1), *used.CPUMS, *used.WallMS
	}, brittle, contracts.VerdictAccepted)
	t.admin.setPolicy(contracts.PolicySpec{Rule: "paired.v0"}).refused(contracts.UnknownPolicy)
}

func separateRoles(t *checker) {
	t.install()
	admin := t.key("governor", contracts.CanPolicyAdmin)
	before := t.accepts(t.proposal(scripted.Source{Revision: "before"}))
	separate := contracts.PolicySpec{Rule: contracts.RuleSuite, SeparatePublisher: true}
	must[contracts.PolicyStatus](admin.send("PUT ~/policy", separate))
	t.admin.publish(before).refused(contracts.DecisionStale)

	author := t.key("author", contracts.CanDevelop)
	evaluator := t.key("evaluator", contracts.CanEvaluate)
	must[contracts.Artifact](author.push(tool, *t.proposal(scripted.Source{Revision: "after"}).Push))
	accepted := t.awaitDecision(evaluator.startEvaluation(contracts.EvaluationRequest{Tool: tool}).ID)
	authorAgain := t.key("author", contracts.CanPublish)
	authorAgain.publish(accepted).refused(contracts.Forbidden)
	publisher := t.key("publisher", contracts.CanPublish)
	must[contracts.Release](publisher.publish(accepted))
}

func breakingChange(t *checker) {
	t.install()
	reshape := func(input string) contracts.Evaluation {
		proposal := t.proposal(revision("base", scripted.Echo))
		proposal.Push.InputSchema = []byte(input)
		return t.accepts(proposal)
	}
	must[contracts.Release](t.admin.publish(reshape(`{"type": "object"}`)))
	stricter := reshape(`{"type": "object", "required": ["value"]}`)
	t.admin.publish(stricter).refused(contracts.BreakingChange)
	must[contracts.Release](t.admin.publishWith(contracts.PublishRequest{Decision: stricter.ID, AllowBreaking: true}))
}

func evaluationSurvivesACrash(t *checker) {
	t.installPaired(answering(0, scripted.Wrong), contracts.PolicySpec{})
	source, held := answering(holdoutSize, ""), numbered(hiddenTag, 0)
	source.On[held] = scripted.Hold
	started := t.admin.startEvaluation(t.proposal(source))
	t.eventually("it shows progress, and waits on one case", func() bool {
		hidden := must[contracts.Evaluation](t.admin.get("~/evaluations/" + started.ID)).Hidden
		return hidden != nil && hidden.Done > 0 && len(t.executor.Received(held)) > 0
	})
	t.crash(t.confirmDown)

	var decided contracts.Evaluation
	t.eventually("it ends", func() bool {
		t.executor.Finish(held)
		decided = must[contracts.Evaluation](t.admin.retry("GET ~/evaluations/"+started.ID, nil))
		return decided.Decision != nil
	})
	t.hasStatistics(decided, holdoutSize, 0, 0, 0)
	t.require(decided.Attempt == 1, "resuming made it attempt %d", decided.Attempt)
	for _, tag := range holdoutTags(holdoutSize) {
		ran := t.executor.Ran(tag)
		t.require(ran == 2, "a case ran %d times; want once for each side", ran)
	}
}
