package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// dryRun runs a tool that has been read on its visible cases.
func (r *shipRun) dryRun(ctx context.Context, s shipFlags) (*contracts.DryRun, error) {
	s.eval.request.LiveEval, s.push.liveEval = s.push.liveEval, false
	if err := s.complete(ctx, r.app); err != nil {
		return nil, err
	}
	note := r.progressNotes()
	run, err := sendWithFiles(ctx, r.app, filesOfEvaluation(s.eval.request), func() (contracts.DryRun, error) {
		return r.client.DryRun(ctx, client.NewID(), s.eval.request, func(run contracts.DryRun) {
			note(fmt.Sprintf("%s: %d of %d cases done", run.Tool, run.Done, run.Cases))
		})
	})
	if skipped := r.skipForChildren(s, err); skipped != nil {
		return skipped, nil
	}
	if err != nil {
		return nil, s.explainNoCases(s.eval.file.locate(s.push.explain(err)))
	}
	r.notePushed(run.Tool, run.Inherited, run.Notes...)
	r.noteCases(s, run.Cases, run.Doctests)
	if hidden := len(s.eval.file.cases) - len(s.eval.file.visible().cases); hidden > 0 {
		r.note("a dry run leaves out the %s of %s", count(hidden, "hidden case"), run.Tool)
	}
	run.Refusals = slices.DeleteFunc(run.Refusals, func(refusal contracts.Refusal) bool {
		return refusal.Code == contracts.BreakingChange && s.publish.AllowBreaking
	})
	if pending := r.pendingChildren(s); len(pending) > 0 && run.Outcome != contracts.DryRunSkipped {
		run.Reason = fmt.Sprintf("%s; with the current release, %s", waitsFor(pending), run.Reason)
		run.Outcome, run.Unchanged, run.Results = contracts.DryRunSkipped, false, nil
	}
	return &run, nil
}

// pendingChildren are the tools that a file calls, and to which a real ship may have given a new release by now.
// A composite pins only releases, so a dry run cannot show how it would do with those.
func (r *shipRun) pendingChildren(s shipFlags) (pending []string) {
	calls := s.calls()
	for _, result := range r.done {
		if slices.Contains(calls, result.Tool) && result.status() == exitDone &&
			result.DryRun != nil && !result.DryRun.Unchanged {
			pending = append(pending, result.Tool)
		}
	}
	return pending
}

// skipForChildren returns a skipped dry run if a refusal is only of a child that a real ship would have released.
func (r *shipRun) skipForChildren(s shipFlags, err error) *contracts.DryRun {
	pending := r.pendingChildren(s)
	if len(pending) == 0 || !contracts.IsAny(err, contracts.NotReleased, contracts.ArtifactRevoked) {
		return nil
	}
	isBlamed := func(child string) bool {
		return strings.Contains(err.Error(), " calls "+child+",") || strings.Contains(err.Error(), "Give "+child+" ")
	}
	if !slices.ContainsFunc(pending, isBlamed) {
		return nil
	}
	return &contracts.DryRun{Tool: s.push.name, Outcome: contracts.DryRunSkipped, Reason: waitsFor(pending)}
}

func waitsFor(children []string) string {
	return "it would pin a new release of " + commas(children) + ", which a dry run does not make"
}

func dryRunStatus(run contracts.DryRun) int {
	switch {
	case run.Outcome != contracts.DryRunPassed && run.Outcome != contracts.DryRunSkipped:
		return exitFailed
	case len(run.Refusals) > 0:
		return exitRefused
	}
	return exitDone
}

func summariseDryRun(run contracts.DryRun) string {
	parts := []string{fmt.Sprintf("%s %s: %s", run.Tool, run.Outcome, run.Reason)}
	if run.Unchanged {
		parts = append(parts, "it is the current release")
	}
	for _, refusal := range run.Refusals {
		parts = append(parts, fmt.Sprintf("ship would be refused: %s: %s", refusal.Code, refusal.Message))
	}
	return strings.Join(parts, "; ")
}

func (a *app) explainDryRun(result shipResult) {
	a.explainCases(result.DryRun.Results)
	a.say("%s", oneLine(result.summary()))
	a.note("this was a dry run, so nothing was released")
}

// explainCases explains each case that did not pass, if the server gave its details.
func (a *app) explainCases(reports []contracts.CaseReport) {
	for _, report := range reports {
		if report.Candidate.Grade != contracts.GradePassed && contracts.IsObject(report.Case.Input) {
			a.explainCase(report)
		}
	}
}
