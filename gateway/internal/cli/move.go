package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// moveReport is what profile move prints.
type moveReport struct {
	contracts.Move
	Tools []contracts.MoveOutcome `json:"tools"`
}

func (r moveReport) of(tenant string) moveReport {
	r.Tools = slices.DeleteFunc(r.Tools, func(o contracts.MoveOutcome) bool { return o.Tenant != tenant })
	r.Moved = 0
	for _, outcome := range r.Tools {
		if outcome.Moved {
			r.Moved++
		}
	}
	r.LeftBehind = len(r.Tools) - r.Moved
	return r
}

func (a *app) profileMove() *cobra.Command {
	cmd := newCommand("move FROM TO", "Retire a profile, and move its tools to another if they do no worse there")
	cmd.Long = cmd.Short + `.

It evaluates every tenant's tools on TO, children first, and releases those that
pass. Run it again to retry what it left behind, or with the names swapped to go back.
Exit status: 0 no tool is left on a retired profile; 1 some are; 2 refused; 3 interrupted.`
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		request := contracts.MoveRequest{Profiles: []contracts.Replacement{{From: args[0], To: args[1]}}}
		return a.move(ctx, request, "")
	})
}

// move makes a pass over every tenant's tools. If a tenant is given, it reports that one's alone.
func (a *app) move(ctx context.Context, request contracts.MoveRequest, tenant string) error {
	move, err := a.client.Move(ctx, client.NewID(), request)
	if err != nil {
		return err
	}
	report, err := a.awaitMove(ctx, move, tenant)
	if err != nil {
		return unknownError{move.ID, "the move goes on; run the same command again to see what is left", err}
	}
	if tenant != "" {
		report = report.of(tenant)
	}
	if report.LeftBehind > 0 {
		a.status = exitFailed
	}
	return a.print(report, func() { a.sayMove(report) })
}

func (a *app) awaitMove(ctx context.Context, move contracts.Move, tenant string) (moveReport, error) {
	note := a.progressNotes()
	for move.FinishedAt.IsZero() {
		if tenant == "" {
			note("moving: " + moveCounts(move))
		} else {
			note("moving the tools of " + tenant) // the counts are of every tenant
		}
		var err error
		if move, err = a.client.MoveStatus(ctx, move.ID, time.Second); err != nil {
			return moveReport{}, err
		}
	}
	outcomes, err := client.Collect(a.client.MoveOutcomes(ctx, move.ID))
	return moveReport{move, outcomes}, err
}

func (a *app) sayMove(report moveReport) {
	if len(report.Tools) > 0 {
		_ = printTable(a, report.Tools, "TENANT\tSCOPE\tTOOL\tRELEASE\tOUTCOME", func(o contracts.MoveOutcome) []any {
			outcome := "moved"
			if !o.Moved {
				outcome = "left behind: " + cmp.Or(o.Reason, string(o.Code))
			}
			return []any{o.Tenant, o.Scope, o.Tool, o.Release, outcome}
		})
	}
	a.say("%s", moveCounts(report.Move))
	if report.LeftBehind > 0 {
		a.note("next: each tenant finds the reasons in qilbee audit, and ships a fix; " +
			"qilbee decision show ID explains a decision")
	}
}

func moveCounts(move contracts.Move) string {
	return fmt.Sprintf("%s moved, %d left behind", count(move.Moved, "tool"), move.LeftBehind)
}
