package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

func (a *app) list() *cobra.Command {
	var archived, drafts bool
	cmd := newCommand("list", "List the scope's tools")
	cmd.Flags().BoolVar(&archived, "archived", false, "list the archived tools instead")
	cmd.Flags().BoolVar(&drafts, "drafts", false, "list the tools that have only been tried instead")
	cmd.MarkFlagsMutuallyExclusive("archived", "drafts")
	return a.withClient(cmd, func(ctx context.Context, _ []string) error {
		state := contracts.ActiveTool
		switch {
		case archived:
			return a.listArchived(ctx)
		case drafts:
			state = contracts.DraftTool
		}
		const header = "NAME\tRELEASE\tARTIFACT\tCASES\tRELEASED"
		return printList(a, a.client.ToolsIn(ctx, state), header, func(tool contracts.Tool) []any {
			if r := tool.Release; r != nil {
				serving := shortArtifact(tool, r.Artifact)
				if c := tool.Canary; c != nil {
					serving += fmt.Sprintf(" (%d%% to the canary %s)", c.Percent, c.Artifact.Short())
				}
				return []any{tool.Name, r.Number, serving, tool.Cases, r.ReleasedAt}
			}
			return []any{tool.Name, "", shortArtifact(tool, tool.Latest), tool.Cases, "not yet"}
		})
	})
}

func (a *app) listArchived(ctx context.Context) error {
	tools := a.client.ToolsIn(ctx, contracts.ArchivedTool)
	return printList(a, tools, "NAME\tRELEASE\tBY\tARCHIVED", func(tool contracts.Tool) []any {
		var number any = ""
		if tool.Release != nil {
			number = tool.Release.Number
		}
		archival := cmp.Or(tool.Archived, new(contracts.Archival))
		return []any{tool.Name, number, archival.By, archival.At}
	})
}

func shortArtifact(tool contracts.Tool, artifact digest.Digest) string {
	if tool.Revocation(artifact) != nil {
		return artifact.Short() + " (revoked)"
	}
	return artifact.Short()
}
