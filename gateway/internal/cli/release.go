package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

func (a *app) rollback() *cobra.Command {
	var request contracts.RollbackRequest
	var id string
	cmd := newCommand("rollback NAME", "Return a tool to an earlier release")
	cmd.Flags().IntVar(&request.To, "to", 0,
		"the `release` to return to (default: the one that the current revision replaced)")
	cmd.Flags().IntVar(&request.ExpectedRelease, "expect-release", 0, "refuse unless this `release` is current")
	cmd.Flags().StringVar(&id, "id", "",
		"the rollback's ID: a repeat under one ID does nothing more (default: a new one)")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		id = cmp.Or(id, client.NewID())
		restored, err := a.client.Rollback(ctx, args[0], id, request)
		for errors.Is(err, contracts.StillOpen) && ctx.Err() == nil {
			a.note("the release is of a retired profile, and is still being evaluated on the new one")
			restored, err = a.client.Rollback(ctx, args[0], id, request)
		}
		if errors.Is(err, contracts.OutcomeUnknown) {
			advice := "it may have been rolled back. Repeat this with --id " + id +
				"; without that, it could go back twice"
			return unknownError{id, advice, err}
		}
		if err != nil {
			return err
		}
		return a.print(restored, func() { a.sayCurrent(restored) })
	})
}

func (a *app) revoke() *cobra.Command {
	var request contracts.RevokeRequest
	cmd := newCommand("revoke NAME --artifact DIGEST --reason TEXT", "Revoke a revision permanently")
	cmd.Flags().StringVar(&request.Artifact, "artifact", "", "the revision's `digest`, or the first 8 or more digits")
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for callers and for the audit log")
	requireFlags(cmd, "artifact", "reason")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		tool, err := a.client.Revoke(ctx, args[0], request)
		if err != nil {
			return err
		}
		return a.print(tool, func() {
			a.say("revoked artifact %s of %s", request.Artifact, tool.Name)
			if tool.Release != nil && tool.Revocation(tool.Release.Artifact) != nil {
				a.note("calls are refused until you ship a new revision")
				if tool.Release.Number > 1 {
					a.note("or, if an earlier release is still usable, return to it with: qilbee rollback %s",
						tool.Name)
				}
			}
			a.sayBroken(tool.Breaks)
		})
	})
}

func (a *app) sayBroken(tools []string) {
	if len(tools) > 0 {
		a.say("this breaks the tools that pin it, until each is shipped again or rolled back: %s",
			strings.Join(tools, ", "))
	}
}

func (a *app) sayCurrent(r contracts.Release) {
	switch {
	case r.Fallback.To > 0:
		a.say("%s is at release %d, which falls back to release %d (artifact %s)",
			r.Tool, r.Number, r.Fallback.To, r.Artifact.Short())
	case r.Restores > 0 && r.MovedFrom > 0:
		a.say("%s is at release %d, which restores release %d on a newer profile (artifact %s)",
			r.Tool, r.Number, r.MovedFrom, r.Artifact.Short())
	case r.Restores > 0:
		a.say("%s is at release %d, which restores release %d (artifact %s)",
			r.Tool, r.Number, r.Restores, r.Artifact.Short())
	default:
		a.say("%s is at release %d (artifact %s)", r.Tool, r.Number, r.Artifact.Short())
	}
}
