package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/decision"
)

const maxExportBytes = 256 << 20

func (a *app) decision() *cobra.Command {
	report := func(ctx context.Context, e contracts.Evaluation, err error) error {
		if err != nil {
			return err
		}
		if e.Decision == nil {
			a.status = exitUnknown
			return a.print(e, func() { a.say("%s", progress(e)) })
		}
		judged, err := a.judgementOf(ctx, e)
		if err != nil {
			return err
		}
		return a.print(judged, func() { a.explain(judged) })
	}
	show := a.command(
		"show ID",
		"Show an evaluation's progress, or explain its decision",
		func(ctx context.Context, args []string) error {
			e, err := a.client.Evaluation(ctx, args[0], 0)
			return report(ctx, e, err)
		},
	)
	cancel := a.command(
		"cancel ID",
		"End an evaluation as cancelled; its attempt stays spent",
		func(ctx context.Context, args []string) error {
			e, err := a.client.CancelEvaluation(ctx, args[0])
			err = report(ctx, e, err)
			a.status = exitDone
			return err
		},
	)
	export := a.command(
		"export ID",
		"Print a decision with all its evidence, for qilbee verify",
		func(ctx context.Context, args []string) error {
			evidence, err := a.client.Export(ctx, args[0])
			if a.json = true; err != nil {
				return err
			}
			return a.print(evidence, nil)
		},
	)
	return parent("decision", "Show, cancel and export evaluations", show, cancel, export)
}

func progress(e contracts.Evaluation) string {
	text := fmt.Sprintf("evaluating %s as %s: %d of %d cases done", e.Tool, e.ID, e.Done, e.Cases)
	switch {
	case e.Hidden != nil:
		text += fmt.Sprintf(", and %d of %d hidden ones", e.Hidden.Done, e.Hidden.Cases+e.Hidden.Holdout)
	case e.Attempt > 0 || e.HiddenSuite != "":
		text += ", with hidden ones to follow"
	}
	return text
}

// explainHidden has something to say only to an auditor.
func (a *app) explainHidden(hidden *contracts.Hidden) {
	if hidden == nil || hidden.Statistics == nil {
		return
	}
	s := hidden.Statistics
	a.say("  holdout:      %d wins, %d losses, %d ties; %d left out as visible", s.Wins, s.Losses, s.Ties, s.Excluded)
	a.say(
		"  mean gain:    %.3f, with a lower bound of %.3f against a threshold of %g, at alpha %.3g",
		s.MeanGain,
		s.LowerBound,
		s.MinEffect,
		s.Alpha,
	)
	a.say("  failure rate: %.3f", s.FailureRate)
	switch {
	case s.MoreCases == nil:
		a.say("  more cases like these would not show a gain")
	case *s.MoreCases > 0:
		a.say("  the next attempt would need about %d more cases like these", *s.MoreCases)
	}
}

func (a *app) verify() *cobra.Command {
	var trusted []string
	command := &cobra.Command{
		Use: "verify FILE", Short: "Recompute a decision from its export, with no server", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			text, err := a.readText(args[0], maxExportBytes)
			if err != nil {
				return err
			}
			var export contracts.Export
			if err := strictjson.Unmarshal(text, &export); err != nil || export.Evaluation.Decision == nil {
				return errors.Join(fmt.Errorf("%s is not what qilbee decision export prints", args[0]), err)
			}
			return a.printVerification(export, trusted)
		},
	}
	command.Flags().StringSliceVar(
		&trusted,
		"executor-key",
		nil,
		"accept receipts only from executors with these public `keys`",
	)
	return command
}

func (a *app) printVerification(export contracts.Export, trusted []string) error {
	signers := map[string]bool{}
	fault := decision.Verify(export)
	for _, receipt := range export.Receipts {
		if signers[receipt.ExecutorKey] = true; len(trusted) > 0 && !slices.Contains(trusted, receipt.ExecutorKey) {
			fault = fmt.Errorf(
				"a receipt is signed by the key %.64q, which is not among those given",
				receipt.ExecutorKey,
			)
		}
	}
	e := export.Evaluation
	result := struct {
		Verified bool              `json:"verified"`
		Fault    string            `json:"fault,omitzero"`
		Verdict  contracts.Verdict `json:"verdict"`
		Keys     []string          `json:"executor_keys"`
	}{Verified: fault == nil, Verdict: e.Decision.Verdict, Keys: slices.Sorted(maps.Keys(signers))}
	if fault != nil {
		a.status, result.Fault = exitFailed, fault.Error()
		return a.print(result, func() { a.say("decision %s does not verify: %v", e.ID, fault) })
	}
	return a.print(result, func() {
		a.say(
			"decision %s verifies: %s %s is %s, on %d receipts",
			e.ID,
			e.Tool,
			e.Candidate.Short(),
			e.Decision.Verdict,
			len(export.Receipts),
		)
		if a.explainHidden(e.Hidden); len(trusted) == 0 {
			a.note(
				"they are signed by %s; compare that with your executors' keys, or give --executor-key",
				join(result.Keys),
			)
		}
	})
}
