package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
)

// shipRun is one ship, of any number of tools.
type shipRun struct {
	*app
	done  []shipResult
	worst int
}

// shipResult is what became of one tool, or of a file whose tools are not known. Among several, ship prints it.
type shipResult struct {
	File string `json:"file"`
	Tool string `json:"tool,omitzero"`
	*evaluationReport
	DryRun *contracts.DryRun `json:"dry_run,omitzero"`
	// LeftOut is why a function of a shared file was not taken for a tool.
	LeftOut string   `json:"left_out,omitzero"`
	Error   *failure `json:"error,omitzero"`

	err error
}

func (r shipResult) status() int {
	switch {
	case r.err != nil:
		return failureOf(r.err).status()
	case r.DryRun != nil:
		return dryRunStatus(*r.DryRun)
	case r.evaluationReport != nil && !r.serves():
		return exitFailed
	}
	return exitDone
}

// summary is the result in one line.
func (r shipResult) summary() string {
	switch {
	case r.err != nil:
		refused := failureOf(r.err)
		return fmt.Sprintf("%s: %s", refused.Code, refused.Message)
	case r.LeftOut != "":
		return fmt.Sprintf("%s is left out: %s", r.Tool, r.LeftOut)
	case r.DryRun != nil:
		return summariseDryRun(*r.DryRun)
	case r.Canary != nil:
		return summariseCanary(*r.Canary)
	case r.Release == nil:
		return fmt.Sprintf("%s: %s; see qilbee decision show %s", r.Verdict, r.Decision.Reason, r.ID)
	}
	return fmt.Sprintf("%s is at release %d, on %s", r.Tool, r.Release.Number, count(r.Cases, "case"))
}

// inheritedPackages returns the packages that the revision kept of the current release.
func (r shipResult) inheritedPackages() []string {
	switch {
	case r.DryRun != nil:
		return r.DryRun.Inherited.Packages
	case r.evaluationReport != nil:
		return r.Inherited.Packages
	}
	return nil
}

// shipTool ships one tool, or makes its dry run.
func (r *shipRun) shipTool(ctx context.Context, s shipFlags) shipResult {
	result := shipResult{File: s.path, Tool: s.push.name}
	switch {
	case ctx.Err() != nil:
		result.err = errors.New("the command was interrupted before this file")
	case s.dryRun:
		result.DryRun, result.err = r.dryRun(ctx, s)
	default:
		evaluated, err := r.shipFile(ctx, s)
		result.err = err
		if err == nil || errors.Is(err, contracts.AnswersChanged) {
			result.evaluationReport = &evaluated
		}
	}
	return result
}

// record adds the result of one among several tools, and prints it. shared is whether its file has others.
func (r *shipRun) record(ctx context.Context, result shipResult, shared bool) {
	if result.err != nil {
		result.Error = new(failureOf(result.err))
	}
	r.done, r.worst = append(r.done, result), max(r.worst, result.status())
	if !r.json {
		r.explainRefusedChanges(result.err)
	}
	switch {
	case r.json:
	case result.DryRun != nil:
		r.explainCases(result.DryRun.Results)
		r.say("%s: %s", oneLine(result.File), oneLine(result.summary()))
	case shared && result.status() != exitDone: // only these summaries lack the tool's name
		r.say("%s: %s: %s", oneLine(result.File), result.Tool, oneLine(result.summary()))
	default:
		r.say("%s: %s", oneLine(result.File), oneLine(result.summary()))
	}
	if result.evaluationReport != nil {
		r.hintRejected(ctx, *result.evaluationReport)
		if !r.json {
			r.noteReplay(result.rollout)
		}
	}
}

// printAll ends a ship of several tools.
func (r *shipRun) printAll(dryRun bool) error {
	tools := slices.DeleteFunc(slices.Clone(r.done), func(result shipResult) bool { return result.LeftOut != "" })
	good, skipped, canaries := 0, 0, 0
	for _, result := range tools {
		switch {
		case result.status() != exitDone:
		case dryRun && result.DryRun.Outcome == contracts.DryRunSkipped:
			skipped++
		case !dryRun && result.Canary != nil:
			canaries++
		default:
			good++
		}
	}
	r.status = r.worst
	return r.print(contracts.Page[shipResult]{Items: r.done}, func() {
		switch {
		case dryRun:
			r.say("%d of %s passed, %d skipped; nothing was released", good, count(len(tools), "tool"), skipped)
		case canaries > 0:
			r.say("%d of %s released, and %d in a canary", good, count(len(tools), "tool"), canaries)
		default:
			r.say("%d of %s released", good, count(len(tools), "tool"))
		}
	})
}
