package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) tenant() *cobra.Command {
	create := a.command(
		"create NAME",
		"Create a tenant, and print its administrator's token once",
		func(ctx context.Context, args []string) error {
			return a.printIssued(a.client.CreateTenant(ctx, args[0]))
		},
	)
	list := a.command("list", "List the tenants", func(ctx context.Context, _ []string) error {
		return printList(
			a,
			a.client.Tenants(ctx),
			"NAME\tCREATED",
			func(t contracts.Tenant) []any { return []any{t.Name, t.CreatedAt} },
		)
	})
	return parent("tenant", "Create and list tenants, and set their retention", create, list, a.retention())
}
