package cli

import (
	"cmp"
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) explainDecision(evaluated evaluationReport) {
	for _, report := range evaluated.Failures {
		a.explainCase(report)
	}
	if evaluated.Function != evaluated.Tool && evaluated.Function != contracts.CommandFunction {
		a.note("%s is the function %s", evaluated.Tool, oneLine(evaluated.Function))
	}
	reason := evaluated.Decision.Reason
	if evaluated.Hidden != nil {
		reason = cmp.Or(evaluated.Hidden.Reason, reason)
	}
	line := fmt.Sprintf("%s %s %s: %s", evaluated.Tool, evaluated.Candidate.Short(), evaluated.Verdict, reason)
	if evaluated.Attempt > 0 {
		line += fmt.Sprintf(" (attempt %d, decision %s)", evaluated.Attempt, evaluated.ID)
	} else if baseline := evaluated.Decision.Baseline; baseline != nil && evaluated.Cases > 0 {
		line += fmt.Sprintf(" (release %d passed %d", evaluated.BaselineRelease, baseline.Passed)
		if baseline.Unknown > 0 {
			line += fmt.Sprintf(", and has no outcome on %d", baseline.Unknown)
		}
		line += ")"
	}
	if evaluated.earlier {
		line += ", as decided earlier"
	}
	a.say("%s", line)
	if evaluated.EarlierRelease > 0 {
		a.note("a revocation stopped release %d, so it was compared with release %d",
			evaluated.BaselineRelease, evaluated.EarlierRelease)
	} else if evaluated.AfterRevocation {
		a.note("a revocation left no release to compare with, so it had to match the revoked one's record on the " +
			"holdout, or with none, to fail no more of it than the policy's --max-failure-rate, 0 by default")
	}
	a.explainHidden(evaluated.Hidden)
}

func (a *app) explainCase(report contracts.CaseReport) {
	c, title := report.Case, fmt.Sprintf("case %d", report.Number)
	if c.ID != "" {
		title += fmt.Sprintf(" %q", c.ID)
	}
	if report.Baseline != nil && report.Baseline.Grade == contracts.GradePassed {
		title += ", which the current release passes,"
	}
	if report.Candidate.Grade == contracts.GradeFailed {
		a.say("%s failed", title)
	} else {
		a.say("%s has no known outcome", title)
	}
	if c.Erased {
		a.say("  it has since been erased\n")
		return
	}
	a.say("  input:    %s\n  expected: %s", briefWithFiles(c.Input), expectation(c))
	switch actual := report.Actual; {
	case actual == nil:
		a.say("  actual:   %s", report.Candidate.Note)
	case actual.Error == nil:
		a.say("  actual:   %s", briefWithFiles(actual.Output))
		for _, difference := range a.fileDifferences(c.Expected, actual.Output) {
			a.say("  file:     %s", difference)
		}
		if len(actual.Files) > 0 && report.Candidate.Invocation != "" {
			a.say("  to save its files: qilbee status %s --out DIR", oneLine(report.Candidate.Invocation))
		}
	default:
		a.say("  actual:   %s: %s", actual.Error.Code, oneLine(actual.Error.Message))
		if actual.Error.Traceback != "" {
			a.say("%s", indent("    ", actual.Error.Traceback))
		}
	}
	a.explainRequests(report)
	if report.Actual != nil && report.Actual.Logs != "" {
		a.say("  logs:\n%s", indent("    ", fmt.Sprintf("%.2000s", report.Actual.Logs)))
	}
	a.say("")
}

func expectation(c contracts.Case) string {
	switch {
	case c.Tolerance > 0:
		return fmt.Sprintf("%s, within %g", brief(c.Expected), c.Tolerance)
	case c.Expected != nil:
		return brief(c.Expected)
	case c.Raises != "":
		return "raises " + oneLine(c.Raises)
	case c.Matches != nil:
		return "matches " + brief(c.Matches)
	}
	return "succeeds"
}

// explainHidden prints the statistics on hidden cases, which only a key with audit is sent.
func (a *app) explainHidden(hidden *contracts.Hidden) {
	if hidden == nil || hidden.Statistics == nil {
		return
	}
	s := hidden.Statistics
	a.say("  holdout:      %d wins, %d losses, %d ties; %d left out as visible", s.Wins, s.Losses, s.Ties, s.Excluded)
	a.say("  mean gain:    %.3f, with a lower bound of %.3f against a threshold of %g, at alpha %.3g",
		s.MeanGain, s.LowerBound, s.MinEffect, s.Alpha)
	a.say("  failure rate: %.3f", s.FailureRate)
	switch {
	case s.MoreCases == nil:
		a.say("  more cases like these would not show a gain")
	case *s.MoreCases > 0:
		a.say("  the next attempt would need about %d more cases like these", *s.MoreCases)
	}
}
