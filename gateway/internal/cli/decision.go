package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) decision() *cobra.Command {
	return newParent("decision", "Show, replay, cancel and export evaluations",
		a.decisionShow(), a.decisionReplay(), a.decisionCancel(), a.decisionExport())
}

func (a *app) decisionShow() *cobra.Command {
	cmd := newCommand("show ID", "Show an evaluation's progress, or explain its decision")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		e, err := a.client.Evaluation(ctx, args[0], 0)
		if err != nil {
			return err
		}
		return a.printEvaluation(ctx, e)
	})
}

func (a *app) decisionReplay() *cobra.Command {
	cmd := newCommand("replay ID", "Run an accepted candidate on the inputs of recent calls, and publish nothing")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		replay, err := a.client.Replay(ctx, args[0])
		if err != nil {
			return err
		}
		if replay.Outcome == contracts.ReplayChanged || replay.Outcome == contracts.ReplayIncomplete {
			a.status = exitFailed
		}
		return a.print(replay, func() { a.explainReplay(replay) })
	})
}

func (a *app) decisionCancel() *cobra.Command {
	cmd := newCommand("cancel ID", "Cancel an evaluation; it still counts as an attempt")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		e, err := a.client.CancelEvaluation(ctx, args[0])
		if err != nil {
			return err
		}
		err = a.printEvaluation(ctx, e)
		a.status = exitDone // the cancel succeeded, whatever the verdict
		return err
	})
}

func (a *app) decisionExport() *cobra.Command {
	cmd := newCommand("export ID", "Print a decision with all its evidence, for qilbee verify")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		evidence, err := a.client.Export(ctx, args[0])
		a.json = true
		if err != nil {
			return err
		}
		return a.print(evidence, nil)
	})
}

func (a *app) printEvaluation(ctx context.Context, e contracts.Evaluation) error {
	if e.Decision == nil {
		a.status = exitUnknown
		return a.print(e, func() { a.say("%s", describeProgress(e)) })
	}
	evaluated, err := a.reportOn(ctx, e)
	if err != nil {
		return err
	}
	evaluated.Replay = a.lastReplay(ctx, e)
	return a.print(evaluated, func() {
		a.explainDecision(evaluated)
		if e.Reason != "" {
			a.say("%s proposed it because: %s", e.RequestedBy, oneLine(e.Reason))
		}
		a.sayDisposition(e.Disposition)
		if evaluated.Replay != nil {
			a.explainReplay(*evaluated.Replay)
		}
	})
}

// lastReplay returns a decision's latest replay, or nil. The decision is worth showing without it.
func (a *app) lastReplay(ctx context.Context, e contracts.Evaluation) *contracts.Replay {
	if e.Decision.Verdict != contracts.VerdictAccepted || e.BaselineRelease == 0 {
		return nil
	}
	replay, err := a.client.LastReplay(ctx, e.ID)
	if err == nil {
		return &replay
	}
	if !contracts.IsAny(err, contracts.NotFound, contracts.Forbidden) {
		a.note("its replay could not be read: %v", err)
	}
	return nil
}

func describeProgress(e contracts.Evaluation) string {
	text := fmt.Sprintf("evaluating %s as %s: %d of %d cases done", e.Tool, e.ID, e.Done, e.Cases)
	switch {
	case e.Hidden != nil:
		text += fmt.Sprintf(", and %d of %d hidden ones", e.Hidden.Done, e.Hidden.Cases+e.Hidden.Holdout)
	case e.Attempt > 0 || e.HiddenSuite != "":
		text += ", with hidden ones to follow"
	}
	return text
}
