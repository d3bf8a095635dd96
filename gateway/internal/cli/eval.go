package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// evalFlags are shared by eval and ship.
type evalFlags struct {
	cases   string
	file    casesFile
	request contracts.EvaluationRequest
}

func (e *evalFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&e.cases, "cases", "", "a `file` of cases, to add to those that the tool holds")
	cmd.Flags().BoolVar(&e.request.ReplaceCases, "replace-cases", false,
		"drop the cases that the tool holds (needs policy_admin)")
	cmd.Flags().StringVar(&e.request.Reason, "reason", "", "why you propose the revision, for its reviewer")
}

// read reads the cases of the request's tool.
func (e *evalFlags) read(a *app) error {
	if e.cases == "" {
		return nil
	}
	read := a.readSharedCases
	if e.request.Tool == "" { // then there is nothing to choose cases by
		read = a.readCases
	}
	shared, err := read(e.cases)
	if err != nil {
		return err
	}
	e.file = shared.of(e.request.Tool)
	if len(e.file.cases) == 0 {
		return contracts.InvalidCases.Errorf("%s has cases only for %s", e.cases, commas(shared.toolNames()))
	}
	e.request.Cases = e.file.cases
	return nil
}

// evaluationReport is what eval and ship print.
type evaluationReport struct {
	contracts.Evaluation
	Verdict  contracts.Verdict      `json:"verdict"`
	Failures []contracts.CaseReport `json:"failures"`
	rollout
	// Replay is the decision's latest, which only decision show reads.
	Replay *contracts.Replay `json:"replay,omitzero"`

	// earlier is whether the decision was made before this command.
	earlier bool
}

func (a *app) eval() *cobra.Command {
	var flags evalFlags
	cmd := newCommand("eval NAME", "Evaluate a pushed revision against the released one, on the tool's cases")
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.request.Artifact, "artifact", "", "the revision's `digest` (default: the last pushed)")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		flags.request.Tool = args[0]
		if err := flags.read(a); err != nil {
			return err
		}
		evaluated, err := a.evaluate(ctx, flags)
		if errors.Is(err, contracts.InvalidCases) && flags.cases == "" {
			err = fmt.Errorf("%w with --cases FILE", err)
		}
		if err != nil {
			return err
		}
		if evaluated.Declined() {
			a.status = exitFailed
		}
		defer a.hintRejected(ctx, evaluated)
		return a.print(evaluated, func() {
			a.explainDecision(evaluated)
			if evaluated.Declined() {
				a.sayDisposition(evaluated.Disposition)
			} else if evaluated.Verdict == contracts.VerdictAccepted {
				a.note("next: qilbee publish %s --decision %s", evaluated.Tool, evaluated.ID)
			}
		})
	})
}

// evaluate runs an evaluation to its decision. An interrupt cancels it.
func (a *app) evaluate(ctx context.Context, flags evalFlags) (evaluationReport, error) {
	id := client.NewID()
	started, err := sendWithFiles(ctx, a, filesOfEvaluation(flags.request), func() (contracts.Evaluation, error) {
		return a.client.Evaluate(ctx, id, flags.request)
	})
	if err != nil {
		return evaluationReport{}, flags.file.locate(err)
	}
	a.notePushed(started.Tool, started.Inherited, started.Notes...)
	note := a.progressNotes()
	decided, err := a.client.Decide(ctx, started, func(e contracts.Evaluation) { note(describeProgress(e)) })
	if ctx.Err() != nil && started.ID == id {
		ctx = context.WithoutCancel(ctx)
		decided, err = a.client.CancelEvaluation(ctx, id)
	}
	if err != nil {
		advice := "the evaluation goes on; run the same command again to get its decision"
		return evaluationReport{}, unknownError{started.ID, advice, err}
	}

	decided.Inherited, decided.Notes = started.Inherited, started.Notes
	evaluated, err := a.reportOn(ctx, decided)
	if err != nil {
		advice := "the evaluation has ended; read it with qilbee decision show " + decided.ID
		return evaluated, unknownError{decided.ID, advice, err}
	}
	evaluated.earlier = started.ID != id && started.Decision != nil
	return evaluated, nil
}

// reportOn reads the cases that a decided evaluation failed, and sets the exit status.
func (a *app) reportOn(ctx context.Context, decided contracts.Evaluation) (evaluated evaluationReport, err error) {
	evaluated = evaluationReport{Evaluation: decided, Verdict: decided.Decision.Verdict}
	if evaluated.Verdict != contracts.VerdictAccepted {
		a.status = exitFailed
		evaluated.Failures, err = client.Collect(a.client.Cases(ctx, decided.ID, true))
	}
	return evaluated, err
}
