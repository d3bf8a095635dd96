package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) tenantSuspend() *cobra.Command {
	cmd := newCommand("suspend NAME", "Stop a tenant's keys, sessions and jobs until it is resumed")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		tenant, err := a.client.SuspendTenant(ctx, args[0])
		if err != nil {
			return err
		}
		return a.print(tenant, func() { a.say("suspended %s. To undo that: qilbee tenant resume %[1]s", tenant.Name) })
	})
}

func (a *app) tenantResume() *cobra.Command {
	cmd := newCommand("resume NAME", "End a tenant's suspension")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		tenant, err := a.client.ResumeTenant(ctx, args[0])
		if err != nil {
			return err
		}
		return a.print(tenant, func() { a.say("%s is active", tenant.Name) })
	})
}

func (a *app) tenantDelete() *cobra.Command {
	var yes bool
	cmd := newCommand("delete NAME", "Erase a tenant's payloads, sources, files and secrets, for good")
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask first")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		name := args[0]
		if !yes {
			warning := fmt.Sprintf("This stops tenant %s for good, and erases its tools, cases, payloads, files "+
				"and secrets. Its name can never be used again.", name)
			if err := a.confirm(ctx, warning, name); err != nil {
				return err
			}
		}
		d, err := a.followDeletion(ctx, name)
		if err != nil {
			return err
		}
		if len(d.Unreached) > 0 {
			a.status = exitFailed
		}
		return a.print(d, func() {
			a.say("deleted %s. Its IDs, usage and audit log are kept", name)
			if len(d.Unreached) > 0 {
				a.say("not complete: these executors could not be reached, and may still hold results or files: %s. "+
					"They are asked again every hour, and when you repeat the command", commas(d.Unreached))
			}
		})
	})
}

func (a *app) followDeletion(ctx context.Context, name string) (contracts.TenantDeletion, error) {
	d, err := a.client.DeleteTenant(ctx, name)
	if err != nil && !errors.Is(err, contracts.OutcomeUnknown) {
		return d, err
	}
	for note := a.progressNotes(); err == nil && !d.Ended(); {
		d, err = a.client.TenantDeletion(ctx, name, 2*time.Second)
		if d.WaitingFor != "" {
			note("waiting for " + d.WaitingFor)
		}
	}
	if err != nil {
		const advice = "a deletion that has started goes on at the server. To follow it, repeat the command"
		return d, unknownError{name, advice, err}
	}
	return d, nil
}
