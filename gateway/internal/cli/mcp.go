package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/gateway/mcp"
)

func (a *app) mcp() *cobra.Command {
	var author bool
	cmd := newCommand("mcp", "Serve the scope to an MCP client, on standard input and output")
	cmd.Flags().BoolVar(&author, "author", false, "also let the agent propose and repair tools")
	return a.withClient(cmd, func(ctx context.Context, _ []string) error {
		if err := (mcp.Server{Client: a.client, Author: author}).Serve(ctx, a.stdin, a.stdout); ctx.Err() == nil {
			return err
		}
		return nil
	})
}
