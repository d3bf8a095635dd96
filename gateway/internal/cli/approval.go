package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) waiting() *cobra.Command {
	cmd := newCommand("waiting [NAME]", "List the accepted revisions that await review, newest first")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		all, err := contracts.AllPages(func(page contracts.PageRequest) (contracts.Page[contracts.Evaluation], error) {
			return a.client.Waiting(ctx, optional(args, 0), page)
		})
		if err != nil {
			return err
		}
		const header = "TOOL\tDECISION\tARTIFACT\tREPLACES\tPROPOSER\tEVALUATED"
		return printTable(a, all, header, func(e contracts.Evaluation) []any {
			replaces := ""
			if e.BaselineRelease > 0 {
				replaces = fmt.Sprint("release ", e.BaselineRelease)
			}
			return []any{e.Tool, e.ID, e.Candidate.Short(), replaces, e.Proposer, e.StartedAt}
		})
	})
}

func (a *app) decline() *cobra.Command {
	var reason string
	cmd := newCommand("decline ID", "Refuse an accepted revision for good, and tell its proposer why")
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the proposer and for the audit log")
	requireFlags(cmd, "reason")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		e, err := a.client.Decline(ctx, args[0], reason)
		if err != nil {
			return err
		}
		return a.print(e, func() { a.say("%s %s is declined", e.Tool, e.Candidate.Short()) })
	})
}

// leaveForReview is the refusal for a key that may propose, but not publish.
func (a *app) leaveForReview(e contracts.Evaluation, flags publishFlags) error {
	accepted := "decision " + e.ID + " accepted the candidate"
	if d := e.Disposition; d != nil && !d.State.Publishable() {
		return contracts.Forbidden.Errorf("%s, whose state is now %q. This key cannot publish", accepted, d.State)
	}
	scope := a.client.Scope()
	return contracts.Forbidden.Errorf(
		"%s, which awaits review, since this key cannot publish. Someone whose key can must open "+
			"%s/scopes/%s/decisions/%s, or run: qilbee --scope %[3]s %[5]s",
		accepted, strings.TrimSuffix(a.serverURL, "/"), scope, e.ID, flags.command(e.Tool))
}

// sayDisposition says what became of an accepted decision.
func (a *app) sayDisposition(d *contracts.Disposition) {
	if d == nil {
		return
	}
	var line string
	switch d.State {
	case contracts.DecisionWaiting:
		line = "it awaits review"
	case contracts.DecisionPublished:
		line = fmt.Sprint("published as release ", d.Release)
	case contracts.DecisionInCanary:
		line = "started as a canary"
	case contracts.DecisionCanaryEnded:
		line = "its canary was ended"
	case contracts.DecisionSuperseded:
		line = "superseded by decision " + d.SupersededBy
	default:
		line = string(d.State)
	}
	if d.By != "" {
		line += fmt.Sprintf(" by %s at %s", d.By, oneLine(d.At))
	}
	if d.Reason != "" {
		line += ": " + oneLine(d.Reason)
	}
	a.say("%s", line)
}
