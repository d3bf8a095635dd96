package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

func (a *app) key() *cobra.Command {
	list := a.command("list", "List the tenant's keys", func(ctx context.Context, _ []string) error {
		return printList(
			a,
			a.client.Keys(ctx),
			"ID\tSUBJECT\tSCOPES\tEXPIRES\tREVOKED\tCAN",
			func(k contracts.Key) []any {
				return []any{k.ID, k.Subject, join(k.Scopes), k.ExpiresAt, k.RevokedAt, join(k.Capabilities)}
			},
		)
	})
	revoke := a.command("revoke ID", "End a key for good", func(ctx context.Context, args []string) error {
		key, err := a.client.RevokeKey(ctx, args[0])
		if err != nil {
			return err
		}
		return a.print(key, func() { a.say("revoked key %s of %s", key.ID, key.Subject) })
	})
	var overlap time.Duration
	rotate := a.command(
		"rotate ID",
		"Replace a key, and print the new token once",
		func(ctx context.Context, args []string) error {
			return a.printIssued(
				a.client.RotateKey(
					ctx,
					args[0],
					contracts.RotateRequest{ID: client.NewID(), OverlapMS: overlap.Milliseconds()},
				),
			)
		},
	)
	rotate.Flags().DurationVar(&overlap, "overlap", time.Hour, "how long the old key goes on working")
	return parent("key", "Issue, list, rotate and revoke keys", a.keyCreate(), list, rotate, revoke)
}

func (a *app) keyCreate() *cobra.Command {
	var grant contracts.Grant
	var can []string
	var lifetime time.Duration
	command := a.command(
		"create --subject NAME --can LIST",
		"Issue a key, and print its token once",
		func(ctx context.Context, _ []string) error {
			for _, capability := range can {
				grant.Capabilities = append(grant.Capabilities, contracts.Capability(strings.TrimSpace(capability)))
			}
			tenantWide := []contracts.Capability{
				contracts.CanAudit,
				contracts.CanTenantAdmin,
				contracts.CanExecutorAdmin,
			}
			switch {
			case len(grant.Scopes) > 0:
			case slices.ContainsFunc(tenantWide, grant.Can):
				grant.Scopes = []string{contracts.AllScopes}
			default:
				grant.Scopes = []string{a.client.Scope()}
			}
			if lifetime != 0 {
				grant.ExpiresAt = time.Now().Add(lifetime).UTC().Truncate(time.Millisecond)
			}
			return a.printIssued(a.client.CreateKey(ctx, client.NewID(), grant))
		},
	)
	flags := command.Flags()
	flags.StringVar(&grant.Subject, "subject", "", "who holds the key")
	flags.StringSliceVar(&can, "can", nil, "its capabilities, among "+join(contracts.Capabilities()))
	flags.StringSliceVar(
		&grant.Scopes,
		"scope",
		nil,
		"its scopes, or '*' (default: the current one; all, for audit, tenant_admin and executor_admin)",
	)
	flags.DurationVar(&lifetime, "expires", 0, "how long it lasts, like 720h (default: until revoked)")
	return require(command, "subject", "can")
}

// printIssued puts only the token on standard output, for a script to capture.
func (a *app) printIssued(issued contracts.IssuedKey, err error) error {
	if err != nil {
		return err
	}
	if issued.Token == "" {
		return contracts.IdempotencyConflict.Errorf(
			"key %s of tenant %s already exists, and its token cannot be shown again",
			issued.ID,
			issued.Tenant,
		)
	}
	return a.print(issued, func() {
		a.note("key %s of tenant %s: %s can %s in %s. Its token is shown only now:",
			issued.ID, issued.Tenant, issued.Subject, join(issued.Capabilities), join(issued.Scopes))
		a.say("%s", issued.Token)
	})
}
