package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) tenant() *cobra.Command {
	return newParent("tenant", "Create, limit, suspend and delete tenants",
		a.tenantCreate(), a.tenantList(), a.tenantLimits(), a.retention(), a.tenantSuspend(), a.tenantResume(),
		a.tenantDelete())
}

func (a *app) tenantCreate() *cobra.Command {
	cmd := newCommand("create NAME", "Create a tenant, and print its administrator's token once")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		return a.printIssued(a.client.CreateTenant(ctx, args[0]))
	})
}

func (a *app) tenantList() *cobra.Command {
	cmd := newCommand("list", "List the tenants")
	return a.withClient(cmd, func(ctx context.Context, _ []string) error {
		return printList(a, a.client.Tenants(ctx), "NAME\tCREATED\tSTANDING", func(t contracts.Tenant) []any {
			return []any{t.Name, t.CreatedAt, cmp.Or(t.Standing, "active")}
		})
	})
}
