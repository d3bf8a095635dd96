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

func (a *app) publish() *cobra.Command {
	var request contracts.PublishRequest
	command := a.command(
		"publish NAME --decision ID",
		"Release the candidate of an accepted decision",
		func(ctx context.Context, args []string) error {
			published, err := a.client.Publish(ctx, args[0], request)
			if err != nil {
				return err
			}
			return a.print(published, func() { a.sayCurrent(published) })
		},
	)
	command.Flags().StringVar(&request.Decision, "decision", "", "the `ID` that eval printed")
	command.Flags().BoolVar(
		&request.AllowUndo,
		"allow-undo",
		false,
		"publish even a development's candidate that would undo a later release",
	)
	allowBreaking(command, &request)
	return require(command, "decision")
}

func allowBreaking(command *cobra.Command, request *contracts.PublishRequest) {
	command.Flags().BoolVar(
		&request.AllowBreaking,
		"allow-breaking",
		false,
		"publish even if the schemas change so as to break callers",
	)
}

func (a *app) rollback() *cobra.Command {
	var request contracts.RollbackRequest
	var id string
	command := a.command(
		"rollback NAME",
		"Return to an earlier release",
		func(ctx context.Context, args []string) error {
			id = cmp.Or(id, client.NewID())
			restored, err := a.client.Rollback(ctx, args[0], id, request)
			for errors.Is(err, contracts.StillOpen) && ctx.Err() == nil {
				a.note("the release is of a retired profile, and is still being evaluated on the new one")
				restored, err = a.client.Rollback(ctx, args[0], id, request)
			}
			if errors.Is(err, contracts.OutcomeUnknown) {
				return unknownError{
					id,
					"it may have been rolled back. Repeat this with --id " + id + "; without that, it could go back twice",
					err,
				}
			}
			if err != nil {
				return err
			}
			return a.print(restored, func() { a.sayCurrent(restored) })
		},
	)
	command.Flags().IntVar(
		&request.To,
		"to",
		0,
		"the `release` to return to (default: the one that the current revision replaced)",
	)
	command.Flags().IntVar(&request.ExpectedRelease, "expect-release", 0, "refuse unless this `release` is current")
	command.Flags().StringVar(
		&id,
		"id",
		"",
		"the rollback's ID: a repeat under one ID does nothing more (default: a new one)",
	)
	return command
}

func (a *app) revoke() *cobra.Command {
	var request contracts.RevokeRequest
	command := a.command(
		"revoke NAME --artifact DIGEST --reason TEXT",
		"Withdraw an artifact for good",
		func(ctx context.Context, args []string) error {
			tool, err := a.client.Revoke(ctx, args[0], request)
			if err != nil {
				return err
			}
			return a.print(tool, func() {
				a.say("revoked artifact %s of %s", request.Artifact, tool.Name)
				if tool.Release != nil && tool.Revocation(tool.Release.Artifact) != nil {
					a.note("calls are refused until you ship a new revision")
					if tool.Release.Number > 1 {
						a.note(
							"or, if an earlier release is still usable, return to it with: qilbee rollback %s",
							tool.Name,
						)
					}
				}
				a.sayBroken(tool.Breaks)
			})
		},
	)
	command.Flags().StringVar(&request.Artifact, "artifact", "", "its `digest`, or the first 8 or more digits")
	command.Flags().StringVar(&request.Reason, "reason", "", "why, for callers and for the audit log")
	return require(command, "artifact", "reason")
}

func (a *app) sayBroken(tools []string) {
	if len(tools) > 0 {
		a.say(
			"this breaks the tools that pin it, until each is shipped again or rolled back: %s",
			strings.Join(tools, ", "),
		)
	}
}

func (a *app) sayCurrent(r contracts.Release) {
	switch {
	case r.Fallback.To > 0:
		a.say(
			"%s is at release %d, which falls back to release %d (artifact %s)",
			r.Tool,
			r.Number,
			r.Fallback.To,
			r.Artifact.Short(),
		)
	case r.Restores > 0 && r.MovedFrom > 0:
		a.say(
			"%s is at release %d, which restores release %d on a newer profile (artifact %s)",
			r.Tool,
			r.Number,
			r.MovedFrom,
			r.Artifact.Short(),
		)
	case r.Restores > 0:
		a.say(
			"%s is at release %d, which restores release %d (artifact %s)",
			r.Tool,
			r.Number,
			r.Restores,
			r.Artifact.Short(),
		)
	default:
		a.say("%s is at release %d (artifact %s)", r.Tool, r.Number, r.Artifact.Short())
	}
}
