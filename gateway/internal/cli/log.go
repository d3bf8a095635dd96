package cli

import (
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
	// Review is set if the tool's last review was of this release.
	Review *contracts.Review `json:"review,omitzero"`
}

func (a *app) log() *cobra.Command {
	var artifacts, reviews bool
	cmd := newCommand("log NAME", "List a tool's releases, newest first, and what led to each")
	cmd.Flags().BoolVar(&artifacts, "artifacts", false, "list every revision and its parent, released or not")
	cmd.Flags().BoolVar(&reviews, "reviews", false, "list every review, with its findings if the key has audit")
	cmd.MarkFlagsMutuallyExclusive("artifacts", "reviews")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		if reviews {
			return a.logReviews(ctx, args[0])
		}
		tool, err := a.client.Tool(ctx, args[0])
		if err != nil {
			return err
		}
		if tool.Archived != nil {
			a.note("%s was archived by %s at %s", tool.Name, tool.Archived.By, oneLine(tool.Archived.At))
		}
		if !artifacts {
			return a.logReleases(ctx, tool)
		}
		const header = "ARTIFACT\tPARENT\tBY\tAT"
		return printList(a, a.client.Artifacts(ctx, tool.Name), header, func(r contracts.Artifact) []any {
			return []any{shortArtifact(tool, r.Digest), r.Parent.Short(), r.PushedBy, r.PushedAt}
		})
	})
}

func (a *app) logReleases(ctx context.Context, tool contracts.Tool) error {
	releases, err := client.Collect(a.client.Releases(ctx, tool.Name))
	if err != nil {
		return err
	}
	developments, err := client.Collect(a.client.Developments(ctx, tool.Name))
	if err != nil {
		return err
	}
	review, err := a.lastReview(ctx, tool.Name)
	if err != nil {
		return err
	}
	entries := make([]logEntry, len(releases))
	for i, release := range releases {
		entries[i].Release = release
		if review != nil && review.Release == release.Number {
			entries[i].Review = review
		}
		at := slices.IndexFunc(developments, func(d contracts.Development) bool {
			return d.Candidate == release.Artifact && d.History[0].At.Before(release.ReleasedAt)
		})
		if at >= 0 && release.Restores == 0 {
			entries[i].Development = &developments[at]
		}
	}
	err = printTable(a, entries, "RELEASE\tARTIFACT\tHOW\tBY\tAT", func(r logEntry) []any {
		how := "decision " + r.Decision
		switch {
		case r.Fallback.To > 0:
			how = fmt.Sprint("fallback to ", r.Fallback.To)
		case r.Restores > 0:
			how = fmt.Sprint("rollback to ", r.Restores)
		case r.MovedFrom > 0:
			how = fmt.Sprintf("move of %d, decision %s", r.MovedFrom, r.Decision)
		}
		return []any{r.Number, shortArtifact(tool, r.Artifact), how, r.ReleasedBy, r.ReleasedAt}
	})
	if a.json {
		return err
	}
	for _, entry := range entries {
		if entry.Review != nil {
			a.say("\n%s", describeReview(*entry.Review))
		}
		if entry.Fallback.To > 0 {
			a.say("\n%s", describeFallback(entry.Release))
		}
		if entry.Development != nil {
			a.say("\n%s", strings.Join(describeAttempts(*entry.Development), "\n  "))
			a.say("  decision %s accepted it, and it became release %d", entry.Decision, entry.Number)
		}
	}
	return err
}
