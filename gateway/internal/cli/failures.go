package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

var failureHeadings = map[contracts.FailureKind]string{
	contracts.FailureBug:      "Bugs",
	contracts.FailurePlatform: "Faults of an executor's machine",
	contracts.FailureChild:    "Failures of the tools that it calls",
	contracts.FailureUnknown:  "Erased or damaged before they were grouped",
	contracts.FailureRaised:   "Raised on purpose",
	contracts.FailureCaller:   "Callers' mistakes",
}

func (a *app) failures() *cobra.Command {
	var release int
	var id string
	cmd := newCommand("failures NAME", "Show how a tool's calls fail, in groups")
	cmd.Flags().IntVar(&release, "release", 0, "the release's `number` (default: the current one)")
	cmd.Flags().StringVar(&id, "group", "", "show only the group with this `ID`, and all its sample calls")
	cmd.MarkFlagsMutuallyExclusive("release", "group")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		if id != "" {
			group, err := a.client.FailureGroup(ctx, args[0], id)
			if err != nil {
				return err
			}
			return a.print(group, func() { a.sayFailureGroup(group) })
		}
		found, err := a.client.Failures(ctx, args[0], release)
		if err != nil {
			return err
		}
		return a.print(found, func() { a.sayFailures(args[0], found) })
	})
}

func (a *app) sayFailures(tool string, found contracts.ReleaseFailures) {
	if found.Release == 0 {
		a.say("%s has no release", tool)
		return
	}
	total := 0
	for _, g := range found.Groups {
		total += int(g.Count)
	}
	a.say(
		"%s release %d: %s in %s",
		tool,
		found.Release,
		count(total, "failed call"),
		count(len(found.Groups), "group"),
	)
	for i, g := range found.Groups {
		if i == 0 || g.Kind != found.Groups[i-1].Kind {
			a.say("\n%s:", cmp.Or(failureHeadings[g.Kind], string(g.Kind)))
		}
		a.say("  %s  %s  %s", g.ID, count(int(g.Count), "call"), failureTitle(g))
		a.say("      first %s, last %s", oneLine(g.FirstAt), oneLine(g.LastAt))
		if len(g.Samples) > 0 {
			a.say("      %s: %.200s", g.Samples[0], oneLine(g.Message))
		}
	}
	hasSample := func(g contracts.FailureGroup) bool { return len(g.Samples) > 0 }
	if i := slices.IndexFunc(found.Groups, hasSample); i >= 0 {
		a.noteFailureCommands(found.Groups[i])
	}
}

func (a *app) sayFailureGroup(g contracts.FailureGroup) {
	a.sayField("group", "%s, of %s release %d", g.ID, g.Tool, g.Release)
	a.sayField("kind", "%s", g.Kind)
	a.sayField("failure", "%s", failureTitle(g))
	a.sayField("calls", "%d, from %s to %s", g.Count, oneLine(g.FirstAt), oneLine(g.LastAt))
	a.sayField("samples", "%s", commas(g.Samples))
	if len(g.Samples) > 0 {
		a.sayField("message", "%s", oneLine(g.Message))
		a.noteFailureCommands(g)
	}
}

func failureTitle(g contracts.FailureGroup) string {
	title := cmp.Or(string(g.Code), "failed")
	if g.Code == contracts.FailException {
		title = cmp.Or(g.Exception, title)
	}
	if g.Place != "" {
		title += " at " + g.Place
	}
	if g.Overflow {
		title += " (all others, past the limit on groups)"
	}
	if g.Canary != "" {
		title += " (canary " + g.Canary + ")"
	}
	return title
}

// noteFailureCommands says what to run next, for a group that has a sample.
func (a *app) noteFailureCommands(g contracts.FailureGroup) {
	call := g.Samples[0]
	a.note("\nTo see a call and its input:  qilbee status %s --input", call)
	if g.Kind == contracts.FailureBug {
		a.note("To make it a case:            qilbee case add %s --from %s --expect JSON", g.Tool, call)
	}
	if g.Kind == contracts.FailureBug && g.Canary == "" {
		a.note("To have a model fix it:       qilbee repair %s --from %s", g.Tool, call)
	}
}
