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
	return newParent("key", "Issue, list, rotate and revoke keys",
		a.keyCreate(), a.keyList(), a.keyRotate(), a.keyRevoke())
}

func (a *app) keyList() *cobra.Command {
	cmd := newCommand("list", "List the tenant's keys")
	return a.withClient(cmd, func(ctx context.Context, _ []string) error {
		const header = "ID\tSUBJECT\tSCOPES\tEXPIRES\tREVOKED\tCAN"
		return printList(a, a.client.Keys(ctx), header, func(k contracts.Key) []any {
			return []any{k.ID, k.Subject, join(k.Scopes), k.ExpiresAt, k.RevokedAt, join(k.Capabilities)}
		})
	})
}

func (a *app) keyRevoke() *cobra.Command {
	cmd := newCommand("revoke ID", "Revoke a key permanently")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		key, err := a.client.RevokeKey(ctx, args[0])
		if err != nil {
			return err
		}
		return a.print(key, func() { a.say("revoked key %s of %s", key.ID, key.Subject) })
	})
}

func (a *app) keyRotate() *cobra.Command {
	var overlap time.Duration
	cmd := newCommand("rotate ID", "Replace a key, and print the new token once")
	cmd.Flags().DurationVar(&overlap, "overlap", time.Hour, "how long the old key goes on working")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		request := contracts.RotateRequest{ID: client.NewID(), OverlapMS: overlap.Milliseconds()}
		return a.printIssued(a.client.RotateKey(ctx, args[0], request))
	})
}

func (a *app) keyCreate() *cobra.Command {
	var grant contracts.Grant
	var can []string
	var lifetime time.Duration
	cmd := newCommand("create --subject NAME --can LIST", "Issue a key, and print its token once")
	flags := cmd.Flags()
	flags.StringVar(&grant.Subject, "subject", "", "who holds the key")
	flags.StringSliceVar(&can, "can", nil, "its capabilities, among "+join(contracts.Capabilities()))
	flags.StringSliceVar(&grant.Scopes, "scope", nil,
		"its scopes, or '*' (default: the current one; all, for audit, tenant_admin and executor_admin)")
	flags.DurationVar(&lifetime, "expires", 0, "how long it lasts, like 720h (default: until revoked)")
	requireFlags(cmd, "subject", "can")
	return a.withClient(cmd, func(ctx context.Context, _ []string) error {
		for _, capability := range can {
			grant.Capabilities = append(grant.Capabilities, contracts.Capability(strings.TrimSpace(capability)))
		}
		tenantWide := []contracts.Capability{contracts.CanAudit, contracts.CanTenantAdmin, contracts.CanExecutorAdmin}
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
	})
}

// printIssued puts only the token on standard output, for a script to capture.
func (a *app) printIssued(issued contracts.IssuedKey, err error) error {
	if err != nil {
		return err
	}
	if issued.Token == "" {
		return contracts.IdempotencyConflict.Errorf(
			"key %s of tenant %s already exists, and its token cannot be shown again", issued.ID, issued.Tenant)
	}
	return a.print(issued, func() {
		a.note("key %s of tenant %s: %s can %s in %s. Its token is shown only now:",
			issued.ID, issued.Tenant, issued.Subject, join(issued.Capabilities), join(issued.Scopes))
		a.say("%s", issued.Token)
	})
}
