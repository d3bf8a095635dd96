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
		a.tenantIsolate(), a.tenantDelete())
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
		const header = "NAME\tCREATED\tSTANDING\tISOLATION"
		return printList(a, a.client.Tenants(ctx), header, func(t contracts.Tenant) []any {
			return []any{t.Name, t.CreatedAt, cmp.Or(t.Standing, "active"), cmp.Or(t.Isolation, anyIsolation)}
		})
	})
}

// anyIsolation is what a person types and reads for a tenant of which none is required.
const anyIsolation = "any"

func (a *app) tenantIsolate() *cobra.Command {
	cmd := newCommand("isolate NAME ISOLATION", "Require an isolation for all of a tenant's code, and move its tools")
	cmd.Long = cmd.Short + `.

ISOLATION is gvisor, or any to lift the requirement. A tool's calls are refused
until it has moved. Run it again to retry what it left behind.
Exit status: 0 every tool has moved; 1 some were left behind; 2 refused; 3 interrupted.`
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		isolation := args[1]
		if isolation == anyIsolation {
			isolation = ""
		}
		tenant, err := a.client.RequireIsolation(ctx, args[0], isolation)
		if err != nil {
			return err
		}
		a.note("%s runs under %s isolation", tenant.Name, cmp.Or(tenant.Isolation, anyIsolation))
		return a.move(ctx, contracts.MoveRequest{}, tenant.Name)
	})
}
