// Package decision is the one authority on whether a candidate may be
// released: it builds suites, grades receipts, and gives verdicts. It is pure.
package decision

import (
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// Start opens an evaluation of a suite of the given size.
func Start(id string, binding contracts.Binding, cases int, by string, now time.Time) (contracts.Evaluation, error) {
	if err := checkRule(binding.Policy); err != nil {
		return contracts.Evaluation{}, err
	}
	if cases == 0 {
		return contracts.Evaluation{}, contracts.InvalidCases.Errorf("%s has no cases, and nothing is released without evidence: give it some", binding.Tool)
	}
	return contracts.Evaluation{ID: id, Binding: binding, Cases: cases, RequestedBy: by, StartedAt: now}, nil
}

// Holds reports whether an evaluation keeps its binding from being evaluated
// again: while it runs, and for good once it is accepted or rejected (R1).
func Holds(e contracts.Evaluation) bool {
	return e.Decision == nil || e.Decision.Verdict == contracts.VerdictAccepted || e.Decision.Verdict == contracts.VerdictRejected
}

// Cancel ends an evaluation with no judgement of its candidate.
func Cancel(e contracts.Evaluation, by string, now time.Time) (contracts.Evaluation, error) {
	return decide(e, contracts.Decision{
		Verdict: contracts.VerdictCancelled, Reason: "cancelled by " + by, Candidate: contracts.Tally{Unknown: e.Cases},
	}, now)
}

// Conclude gives the verdict on one trial for each case of the suite (R2).
func Conclude(e contracts.Evaluation, trials []contracts.Trial, now time.Time) (contracts.Evaluation, error) {
	if err := checkRule(e.Policy); err != nil {
		return e, err
	}
	if len(trials) != e.Cases {
		return e, contracts.ReferenceMismatch.Errorf("there are %d trials for a suite of %d cases", len(trials), e.Cases)
	}
	sum, err := digest.Of(trials)
	if err != nil {
		return e, err
	}
	d := contracts.Decision{Trials: sum}
	if e.Baseline != "" {
		d.Baseline = new(contracts.Tally)
	}
	unmetered := 0
	for _, trial := range trials {
		count(&d.Candidate, &trial.Candidate)
		if d.Baseline != nil {
			count(d.Baseline, trial.Baseline)
		}
		if !trial.Candidate.Metered {
			unmetered++
		}
	}
	d.Verdict, d.Reason = suiteVerdict(d.Candidate, unmetered, e.Cases)
	concluded, err := decide(e, d, now)
	if err == nil {
		concluded.Done = e.Cases
	}
	return concluded, err
}

// suiteVerdict is suite.v1. The baseline has no say in it: its grades only
// show which failures are regressions.
func suiteVerdict(candidate contracts.Tally, unmetered, cases int) (contracts.Verdict, string) {
	switch {
	case candidate.Failed > 0:
		return contracts.VerdictRejected, fmt.Sprintf("%d of %d cases failed", candidate.Failed, cases)
	case candidate.Unknown > 0:
		return contracts.VerdictIncomplete, fmt.Sprintf("%d of %d cases have no known outcome", candidate.Unknown, cases)
	case unmetered > 0:
		return contracts.VerdictUnknownConsumption, fmt.Sprintf("%d of %d cases have no known usage", unmetered, cases)
	}
	return contracts.VerdictAccepted, fmt.Sprintf("%d of %d cases passed", cases, cases)
}

func count(tally *contracts.Tally, attempt *contracts.Attempt) {
	switch {
	case attempt != nil && attempt.Grade == contracts.GradePassed:
		tally.Passed++
	case attempt != nil && attempt.Grade == contracts.GradeFailed:
		tally.Failed++
	default:
		tally.Unknown++
	}
}

func decide(e contracts.Evaluation, d contracts.Decision, now time.Time) (contracts.Evaluation, error) {
	if e.Decision != nil {
		return e, contracts.AlreadyDecided.Errorf("evaluation %s has already ended as %s", e.ID, e.Decision.Verdict)
	}
	d.ID, d.DecidedAt = e.ID, now
	e.Decision = &d
	return e, nil
}

func checkRule(policy contracts.Policy) error {
	if policy.Rule != contracts.RuleSuite {
		return contracts.UnknownPolicy.Errorf("this server does not know the rule %.80q", policy.Rule)
	}
	return nil
}
