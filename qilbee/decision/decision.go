// Package decision is the one authority on whether a candidate may be
// released: it builds suites, grades receipts, and gives verdicts. It is pure.
// When a decision is stale is a rule of publishing, in package release (stale.go).
package decision

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// Start checks an evaluation that is about to open under a policy, and stamps it.
func Start(e contracts.Evaluation, policy contracts.PolicySpec, now time.Time) (contracts.Evaluation, error) {
	if err := checkPolicy(e, policy); err != nil {
		return e, err
	}
	if e.Cases == 0 && e.Hidden == nil {
		return e, contracts.InvalidCases.Errorf(
			"%s has no cases, and nothing is released without evidence: give it some", e.Tool,
		)
	}
	e.StartedAt = now
	return e, nil
}

// Holds reports whether an evaluation stops the same binding from being evaluated
// again. It does while it runs, and for good once it is accepted or rejected (R1).
func Holds(e contracts.Evaluation) bool {
	return e.Decision == nil || e.Decision.Verdict == contracts.VerdictAccepted ||
		e.Decision.Verdict == contracts.VerdictRejected
}

// EndedOnVisible reports whether an evaluation's visible cases settled it, so that no hidden one ran.
// A cancelled one may have run some, and a comparison's harness runs its tasks first.
func EndedOnVisible(e contracts.Evaluation) bool {
	return e.Decision != nil && e.Decision.Results != "" && e.Comparison == "" && e.Hidden != nil && e.Hidden.Done == 0
}

// Conceal is an evaluation as anyone but an auditor sees it (R6). A candidate
// chooses how long it takes, so the time of the decision goes too.
func Conceal(e contracts.Evaluation) contracts.Evaluation {
	if e.Hidden != nil && e.Decision != nil {
		shown := *e.Decision
		shown.DecidedAt = time.Time{}
		e.Decision = &shown
	}
	e.Hidden = nil
	return e
}

// ShownTo is an evaluation as a caller may see it. A service passes every one that it returns through this.
func ShownTo(caller contracts.Principal, e contracts.Evaluation) contracts.Evaluation {
	if caller.Can(contracts.CanAudit) {
		return e
	}
	return Conceal(e)
}

// Cancel ends an evaluation with no judgement of its candidate.
func Cancel(e contracts.Evaluation, by string, now time.Time) (contracts.Evaluation, error) {
	return decide(e, contracts.Decision{
		Verdict: contracts.VerdictCancelled, Reason: "cancelled by " + by, Candidate: contracts.Tally{Unknown: e.Cases},
	}, now)
}

// Settled reports whether the visible cases rule acceptance out, so that the hidden ones are not to be run.
func Settled(visible []contracts.CaseResult) bool {
	return slices.ContainsFunc(
		visible, func(r contracts.CaseResult) bool { return !r.Erased && r.Candidate.Grade != contracts.GradePassed },
	)
}

// Conclude gives the verdict, from one result for each case (R2).
// hidden must be empty if the visible results have Settled it.
func Conclude(
	e contracts.Evaluation, policy contracts.PolicySpec, visible []contracts.CaseResult, hidden contracts.HiddenResults,
	now time.Time,
) (contracts.Evaluation, error) {
	var owed contracts.Hidden
	if e.Hidden != nil && !Settled(visible) {
		owed = *e.Hidden
	}
	if len(visible) != e.Cases || len(hidden.Cases) != owed.Cases || len(hidden.Holdout) != owed.Holdout {
		return e, contracts.ReferenceMismatch.Errorf("there is not one trial for each case of evaluation %s", e.ID)
	}
	visibleSum, errVisible := digest.Of(visible)
	hiddenSum, errHidden := digest.Of(hidden)
	if err := cmp.Or(CheckOpen(e), checkPolicy(e, policy), errors.Join(errVisible, errHidden)); err != nil {
		return e, err
	}

	d := contracts.Decision{Results: visibleSum, Candidate: tally(visible, candidateOf)}
	if e.Baseline != "" {
		d.Baseline = new(tally(visible, baselineOf))
	}
	judged := judge(e, policy, visible, hidden)
	d.Verdict, d.Reason = judged.verdict, judged.reason
	e.Done = e.Cases
	if e.Hidden != nil {
		known := *e.Hidden
		known.Done, known.Results = owed.Cases+owed.Holdout, hiddenSum
		known.Reason, known.Statistics = judged.reason, judged.statistics
		e.Hidden = &known
		if !Settled(visible) {
			d.Reason = "the reason involves hidden cases, and is shown only to a key with audit"
		}
	}
	return decide(e, d, now)
}

func decide(e contracts.Evaluation, d contracts.Decision, now time.Time) (contracts.Evaluation, error) {
	if err := CheckOpen(e); err != nil {
		return e, err
	}
	d.ID, d.DecidedAt = e.ID, now
	e.Decision = &d
	return e, nil
}

// CheckOpen refuses an evaluation that has its decision.
func CheckOpen(e contracts.Evaluation) error {
	if e.Decision != nil {
		return contracts.AlreadyDecided.Errorf("evaluation %s has already ended as %s", e.ID, e.Decision.Verdict)
	}
	return nil
}

// checkPolicy refuses a rule that this code does not know, and parameters that are not the bound ones (R1).
func checkPolicy(e contracts.Evaluation, policy contracts.PolicySpec) error {
	move := policy.Rule == contracts.RuleMove
	if err := policy.Check(); err != nil && !move {
		return err
	}
	sum, err := digest.Of(policy)
	if err != nil {
		return err
	}
	bound := sum == e.Policy.Spec || (e.Policy.Spec == "" && policy == contracts.PolicySpec{Rule: contracts.RuleSuite})
	paired := e.Attempt > 0 && e.Hidden != nil && e.Hidden.Holdout > 0
	if !bound || policy.Rule != e.Policy.Rule || paired != (policy.Rule == contracts.RulePaired) ||
		move != (e.Move.Decision != "") {
		return contracts.ReferenceMismatch.Errorf("evaluation %s is not bound to this policy", e.ID)
	}
	return nil
}
