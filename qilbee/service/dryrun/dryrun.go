// Package dryrun shows what shipping a revision would come to, and changes nothing that a later request picks up.
// Its calls are keyed, so repeating a request carries on where the last one stopped.
package dryrun

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/evaluation"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
)

const (
	// One request runs cases for requestTime, which is more than a case waits for a silent executor,
	// and has replayTime more for each case, so that it gets past those that earlier requests ran.
	requestTime = 40 * time.Second
	replayTime  = 5 * time.Millisecond
	// detailBytes bounds what a reply has of the cases that did not pass.
	detailBytes = 4 << 20
)

var outcomes = map[contracts.Verdict]contracts.DryRunOutcome{
	contracts.VerdictAccepted:           contracts.DryRunPassed,
	contracts.VerdictRejected:           contracts.DryRunFailed,
	contracts.VerdictIncomplete:         contracts.DryRunIncomplete,
	contracts.VerdictUnknownConsumption: contracts.DryRunIncomplete,
}

// Service is safe for concurrent use.
type Service struct {
	Registry    registry.Registry
	Evaluations *evaluation.Service
}

// Run runs a pushed source on its visible cases, for a while. It needs only develop, so that the key of
// a pull request can neither spend a budget nor make a decision.
func (s Service) Run(
	ctx context.Context, caller contracts.Principal, scope, id string, request contracts.EvaluationRequest,
) (none contracts.DryRun, err error) {
	permit, err := s.Registry.Gate.InScope(ctx, caller, scope, "tool.dry_run", contracts.CanDevelop)
	if err != nil {
		return none, err
	}
	if err := checkRequest(id, request); err != nil {
		return none, err
	}
	p, err := s.prepare(ctx, permit, request)
	if err != nil {
		return none, err
	}
	defer p.end(ctx)
	run := contracts.DryRun{
		ID: id, Tool: request.Tool, Function: p.Candidate.Function, Cases: len(p.cases), Inherited: p.Push.Inherited(),
		Unchanged: p.Candidate.Digest == release.Baseline(p.Tool), Notes: p.Push.Notes(),
	}
	if p.leavesCasesOut() && p.Tool.Cases > len(p.cases) {
		run.Notes = append(run.Notes, "it holds more cases, which a dry run takes only from a key with read")
	}
	if request.Doctests {
		run.Doctests = len(p.Push.Examples())
	}
	if run.Refusals, err = p.refusals(ctx); err != nil {
		return none, err
	}
	usesSecrets, err := p.usesSecrets(ctx)
	if err != nil {
		return none, err
	}
	if reason := p.reasonToSkip(usesSecrets); reason != "" {
		run.Outcome, run.Reason = contracts.DryRunSkipped, reason
		return run, nil
	}
	err = p.runCases(ctx, &run)
	return run, err
}

func checkRequest(id string, request contracts.EvaluationRequest) error {
	if request.Push == nil || request.Artifact != "" || request.Comparison != nil {
		return contracts.InvalidRequest.Errorf(`a dry run takes "push", and neither "artifact" nor "comparison"`)
	}
	if err := contracts.CheckID(id); err != nil {
		return err
	}
	return decision.CheckSize(request.Cases)
}

func (p *plan) runCases(ctx context.Context, run *contracts.DryRun) error {
	callable, err := p.storeCallable(ctx)
	if err != nil {
		return err
	}
	run.Artifact = callable.Digest
	caller := p.permit.Caller.Grant
	key, err := digest.Of([]any{caller.Subject, run.ID, callable.Digest, p.cases})
	if err != nil {
		return err
	}
	limited, cancel := context.WithDeadline(ctx, p.deadline)
	defer cancel()
	results, done, err := p.Evaluations.RunDry(limited, evaluation.DryPass{
		Key: "dry run " + key.Hex(), Caller: caller, Candidate: callable, Policy: p.spec, Cases: p.cases,
	})
	run.Done = done
	if limited.Err() != nil {
		run.Outcome = contracts.DryRunRunning
		return nil
	}
	if err != nil {
		return err
	}
	verdict, reason := decision.JudgeVisible(p.spec, results)
	run.Outcome, run.Reason = outcomes[verdict], reason
	run.Results, err = p.report(ctx, results)
	return err
}

func (p *plan) report(ctx context.Context, results []contracts.CaseResult) ([]contracts.CaseReport, error) {
	reports, size := make([]contracts.CaseReport, len(results)), 0
	for i, result := range results {
		reports[i] = contracts.CaseReport{Number: i + 1, Case: contracts.Case{ID: p.cases[i].ID}, CaseResult: result}
		run := result.Candidate
		if run.Grade == contracts.GradePassed || size > detailBytes {
			continue
		}
		reports[i].Case = p.cases[i]
		size += len(p.cases[i].Input) + len(p.cases[i].Expected) + p.cases[i].ExchangeBytes()
		if run.Invocation == "" || run.Grade == contracts.GradeUnknown {
			continue
		}
		receipt, err := callstore.Calls{Store: p.Registry.Gate.Store}.Receipt(ctx, p.permit.In, run.Invocation)
		if err != nil {
			return nil, err
		}
		reports[i].Actual = &receipt.Result
		size += len(receipt.Output) + len(receipt.Logs)
	}
	return reports, nil
}
