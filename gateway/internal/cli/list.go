package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

func (a *app) list() *cobra.Command {
	cmd := newCommand("list", "List the scope's tools")
	return a.withClient(cmd, func(ctx context.Context, _ []string) error {
		const header = "NAME\tRELEASE\tARTIFACT\tCASES\tRELEASED"
		return printList(a, a.client.Tools(ctx), header, func(tool contracts.Tool) []any {
			if r := tool.Release; r != nil {
				return []any{tool.Name, r.Number, shortArtifact(tool, r.Artifact), tool.Cases, r.ReleasedAt}
			}
			return []any{tool.Name, "", shortArtifact(tool, tool.Latest), tool.Cases, "not yet"}
		})
	})
}

func shortArtifact(tool contracts.Tool, artifact digest.Digest) string {
	if tool.Revocation(artifact) != nil {
		return artifact.Short() + " (revoked)"
	}
	return artifact.Short()
}
