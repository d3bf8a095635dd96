package conformance

import (
	"sync/atomic"
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

// installHidden releases a second revision under suite.v1, with one hidden case, whose tag is secret.
func (t *trial) installHidden() (second contracts.Release) {
	t.install(false)
	t.setUp(func() {
		guarded := t.proposal(scripted.Source{Revision: "guarded"}, secret)
		guarded.Cases[0].Hidden = true
		second = must[contracts.Release](t, t.owner().publish(t.decide(guarded, contracts.VerdictAccepted)))
	})
	return second
}

func hiddenEvaluationsAreCapped(t *trial) {
	second := t.installHidden()
	fresh := func() contracts.EvaluationRequest { return t.proposal(scripted.Source{Revision: t.name()}) }
	exhausted := func() { t.owner().evaluate(fresh()).conflict(contracts.BudgetExhausted) }
	left := func(want int) {
		status := must[contracts.PolicyStatus](t, t.owner().send("GET ~/tools/tool/policy", nil))
		t.require(
			status.HiddenLeft != nil && *status.HiddenLeft == want, "the policy is %s; want %d evaluations left",
			t.encode(status), want,
		)
	}
	t.decide(t.proposal(revision("base", scripted.Wrong)), contracts.VerdictRejected)
	guess := t.proposal(revision(secret, scripted.Wrong))
	rejected := t.decide(guess, contracts.VerdictRejected)

	// The guess was counted, and the candidate that failed a visible case was not.
	const want, racers = contracts.MaxHiddenEvaluations - 1, contracts.MaxHiddenEvaluations + 2
	var started atomic.Int64
	gateways := t.gateways()
	t.together(racers, func(i int) {
		a := gateways[i%len(gateways)].evaluate(fresh())
		if !a.accepted() {
			a.conflict(contracts.BudgetExhausted)
			return
		}
		started.Add(1)
		must[contracts.Evaluation](
			t, t.owner().persist("POST ~/evaluations/"+must[contracts.Evaluation](t, a).ID+"/cancel", nil),
		)
	})
	t.require(
		started.Load() == want, "%d of %d racing evaluations on hidden cases started; want %d", started.Load(), racers,
		want,
	)
	left(0)
	t.require(
		t.decide(guess, contracts.VerdictRejected).ID == rejected.ID,
		"asking again about a rejected candidate started an evaluation",
	)

	must[contracts.PolicyStatus](
		t, t.owner().setPolicy(contracts.PolicySpec{Rule: contracts.RuleSuite, SeparatePublisher: true}),
	)
	exhausted()
	must[contracts.Release](t, t.owner().rollback(1))
	exhausted()
	must[contracts.Release](t, t.owner().rollback(second.Number))
	must[contracts.Tool](t, t.owner().revoke(second))
	exhausted()

	must[contracts.PolicyStatus](t, t.owner().send("PUT ~/tools/tool/renewals/first", nil))
	left(contracts.MaxHiddenEvaluations)
	t.decide(fresh(), contracts.VerdictAccepted)
	left(contracts.MaxHiddenEvaluations - 1)
}

// hiddenVerdictsComeInSteps requires only that a verdict is not early, so a slow target cannot fail it.
func hiddenVerdictsComeInSteps(t *trial) {
	const step, clockError = 2 * time.Second, 100 * time.Millisecond
	t.installHidden()
	proposer, _ := t.key("proposer", contracts.CanDevelop, contracts.CanEvaluate, contracts.CanRead)
	takes := func(least time.Duration, do scripted.Action, meanwhile func()) {
		start := time.Now()
		e := must[contracts.Evaluation](t, proposer.evaluate(t.proposal(revision(secret, do))))
		meanwhile()
		t.eventually("evaluation "+e.ID+" has a decision", func() bool {
			t.executor.Finish(secret)
			return must[contracts.Evaluation](
				t, proposer.send("GET ~/evaluations/"+e.ID+"?wait_ms=200", nil),
			).Decision != nil
		})
		took := time.Since(start)
		t.require(
			took > least-clockError, "a verdict on hidden cases came after %v; want none before %v",
			took.Round(time.Millisecond), least,
		)
	}
	takes(step, scripted.Wrong, func() {})

	before := t.executor.Ran(secret)
	takes(2*step, scripted.Hold, func() {
		t.eventually("the hidden case is running", func() bool { return t.executor.Ran(secret) > before })
		time.Sleep(step + clockError)
	})
}
