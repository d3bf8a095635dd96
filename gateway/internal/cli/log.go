package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// logEntry is a release, with the development that made its artifact, if one did.
type logEntry struct {
	contracts.Release
	Development *contracts.Development `json:"development,omitzero"`
}

func (a *app) log() *cobra.Command {
	var artifacts bool
	command := a.command("log NAME", "List a tool's releases, newest first, and what led to each", func(ctx context.Context, args []string) error {
		tool, err := a.client.Tool(ctx, args[0])
		if err != nil {
			return err
		}
		if !artifacts {
			return a.logReleases(ctx, tool)
		}
		return printList(a, a.client.Artifacts(ctx, tool.Name), "ARTIFACT\tPARENT\tBY\tAT", func(r contracts.Artifact) []any {
			return []any{label(tool, r.Digest), r.Parent.Short(), r.PushedBy, r.PushedAt}
		})
	})
	command.Flags().BoolVar(&artifacts, "artifacts", false, "list every revision and its parent, released or not")
	return command
}

func (a *app) logReleases(ctx context.Context, tool contracts.Tool) error {
	releases, errReleases := client.Collect(a.client.Releases(ctx, tool.Name))
	developments, errDevelopments := client.Collect(a.client.Developments(ctx, tool.Name))
	if err := cmp.Or(errReleases, errDevelopments); err != nil {
		return err
	}
	entries := make([]logEntry, len(releases))
	for i, release := range releases {
		entries[i].Release = release
		at := slices.IndexFunc(developments, func(d contracts.Development) bool {
			return d.Candidate == release.Artifact && d.History[0].At.Before(release.ReleasedAt)
		})
		if at >= 0 && release.Restores == 0 {
			entries[i].Development = &developments[at]
		}
	}
	err := printTable(a, entries, "RELEASE\tARTIFACT\tHOW\tBY\tAT", func(r logEntry) []any {
		how := "decision " + r.Decision
		if r.Restores > 0 {
			how = fmt.Sprint("rollback to ", r.Restores)
		}
		return []any{r.Number, label(tool, r.Artifact), how, r.ReleasedBy, r.ReleasedAt}
	})
	for _, entry := range entries {
		if entry.Development != nil && !a.json {
			lines := append(story(*entry.Development), fmt.Sprintf("decision %s accepted it, and it became release %d", entry.Decision, entry.Number))
			a.say("\n%s", strings.Join(lines, "\n  "))
		}
	}
	return err
}
