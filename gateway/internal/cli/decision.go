package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) decision() *cobra.Command {
	return newParent("decision", "Show, cancel and export evaluations",
		a.decisionShow(), a.decisionCancel(), a.decisionExport())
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
	return a.print(evaluated, func() { a.explainDecision(evaluated) })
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
