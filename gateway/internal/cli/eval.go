package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// evalFlags are shared by eval and ship.
type evalFlags struct {
	cases   string
	file    casesFile
	request contracts.EvaluationRequest
}

func (e *evalFlags) register(command *cobra.Command) {
	command.Flags().StringVar(&e.cases, "cases", "", "a `file` of cases, to add to those that the tool holds")
	command.Flags().BoolVar(
		&e.request.ReplaceCases,
		"replace-cases",
		false,
		"drop the cases that the tool holds (needs policy_admin)",
	)
}

func (e *evalFlags) read(a *app) (err error) {
	if e.cases != "" {
		e.file, err = a.readCases(e.cases)
		e.request.Cases = e.file.cases
	}
	return err
}

// judgement is what eval and ship print.
type judgement struct {
	contracts.Evaluation
	Verdict  contracts.Verdict      `json:"verdict"`
	Failures []contracts.CaseReport `json:"failures"`
	Release  *contracts.Release     `json:"release,omitzero"`

	// earlier is whether the decision was made before this command.
	earlier bool
}

func (a *app) eval() *cobra.Command {
	var flags evalFlags
	command := a.command(
		"eval NAME",
		"Run a pushed revision and the released one on the tool's cases",
		func(ctx context.Context, args []string) error {
			flags.request.Tool = args[0]
			if err := flags.read(a); err != nil {
				return err
			}
			judged, err := a.judge(ctx, flags)
			if errors.Is(err, contracts.InvalidCases) && flags.cases == "" {
				err = fmt.Errorf("%w with --cases FILE", err)
			}
			if err != nil {
				return err
			}
			defer a.hintRejected(ctx, judged)
			return a.print(judged, func() {
				if a.explain(judged); judged.Verdict == contracts.VerdictAccepted {
					a.note("next: qilbee publish %s --decision %s", judged.Tool, judged.ID)
				}
			})
		},
	)
	flags.register(command)
	command.Flags().StringVar(
		&flags.request.Artifact,
		"artifact",
		"",
		"the revision's `digest` (default: the last pushed)",
	)
	return command
}

// judge runs an evaluation to its decision. An interrupt cancels it.
func (a *app) judge(ctx context.Context, flags evalFlags) (judgement, error) {
	id := client.NewID()
	started, err := a.client.Evaluate(ctx, id, flags.request)
	if err != nil {
		return judgement{}, flags.file.locate(err)
	}
	a.noteInherited(started.Tool, started.Inherited)
	shown := ""
	decided, err := a.client.Decide(ctx, started, func(e contracts.Evaluation) {
		if now := progress(e); now != shown {
			shown = now
			a.note("%s", now)
		}
	})
	if ctx.Err() != nil && started.ID == id {
		ctx = context.WithoutCancel(ctx)
		decided, err = a.client.CancelEvaluation(ctx, id)
	}
	if err != nil {
		return judgement{}, unknownError{
			started.ID,
			"the evaluation goes on; run the same command again to get its decision",
			err,
		}
	}

	decided.Inherited = started.Inherited
	judged, err := a.judgementOf(ctx, decided)
	if err != nil {
		return judged, unknownError{
			decided.ID,
			"the evaluation has ended; read it with qilbee decision show " + decided.ID,
			err,
		}
	}
	judged.earlier = started.ID != id && started.Decision != nil
	return judged, nil
}

// judgementOf also sets the exit status.
func (a *app) judgementOf(ctx context.Context, decided contracts.Evaluation) (judged judgement, err error) {
	judged = judgement{Evaluation: decided, Verdict: decided.Decision.Verdict}
	if judged.Verdict != contracts.VerdictAccepted {
		a.status = exitFailed
		judged.Failures, err = client.Collect(a.client.Cases(ctx, decided.ID, true))
	}
	return judged, err
}

func (a *app) explain(judged judgement) {
	for _, report := range judged.Failures {
		a.explainCase(report)
	}
	if judged.Function != judged.Tool {
		a.note("%s is the function %s", judged.Tool, oneLine(judged.Function))
	}
	reason := judged.Decision.Reason
	if judged.Hidden != nil {
		reason = cmp.Or(judged.Hidden.Reason, reason)
	}
	line := fmt.Sprintf("%s %s %s: %s", judged.Tool, judged.Candidate.Short(), judged.Verdict, reason)
	if judged.Attempt > 0 {
		line += fmt.Sprintf(" (attempt %d, decision %s)", judged.Attempt, judged.ID)
	} else if baseline := judged.Decision.Baseline; baseline != nil && judged.Cases > 0 {
		line += fmt.Sprintf(" (release %d passed %d", judged.BaselineRelease, baseline.Passed)
		if baseline.Unknown > 0 {
			line += fmt.Sprintf(", and has no outcome on %d", baseline.Unknown)
		}
		line += ")"
	}
	if judged.earlier {
		line += ", as decided earlier"
	}
	a.say("%s", line)
	if judged.EarlierRelease > 0 {
		a.note(
			"a revocation stopped release %d, so it was compared with release %d",
			judged.BaselineRelease,
			judged.EarlierRelease,
		)
	} else if judged.AfterRevocation {
		a.note(
			"a revocation left no release to compare with, so it had to match the revoked one's record on the holdout, " +
				"or with none, to fail no more of it than the policy's --max-failure-rate, 0 by default",
		)
	}
	a.explainHidden(judged.Hidden)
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
	a.say("  input:    %s\n  expected: %s", brief(c.Input), expectation(c))
	switch actual := report.Actual; {
	case actual == nil:
		a.say("  actual:   %s", report.Candidate.Note)
	case actual.Error == nil:
		a.say("  actual:   %s", brief(actual.Output))
	default:
		a.say("  actual:   %s: %s", actual.Error.Code, oneLine(actual.Error.Message))
		if actual.Error.Traceback != "" {
			a.say("%s", indent("    ", actual.Error.Traceback))
		}
	}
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
