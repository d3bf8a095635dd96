package client

import (
	"context"
	"iter"
	"net/url"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// Evaluate starts an evaluation under id. If one already covers the same
// comparison, that is returned instead, under its own ID.
func (c *Client) Evaluate(
	ctx context.Context, id string, request contracts.EvaluationRequest,
) (contracts.Evaluation, error) {
	return put[contracts.Evaluation](ctx, c, c.scoped("evaluations", id), request)
}

// DryRun runs a request's push on its visible cases, to the end. It tells progress, if not nil, how far it has got.
func (c *Client) DryRun(
	ctx context.Context, id string, request contracts.EvaluationRequest, progress func(contracts.DryRun),
) (contracts.DryRun, error) {
	for {
		run, err := put[contracts.DryRun](ctx, c, c.scoped("dry-runs", id), request)
		if err != nil || run.Outcome != contracts.DryRunRunning {
			return run, err
		}
		if progress != nil {
			progress(run)
		}
	}
}

// Evaluation reads an evaluation, after waiting for its decision: for at most wait, and at most 30 seconds.
func (c *Client) Evaluation(ctx context.Context, id string, wait time.Duration) (contracts.Evaluation, error) {
	return get[contracts.Evaluation](ctx, c, c.scoped("evaluations", id)+waitQuery(wait))
}

// Evaluations lists a tool's evaluations, newest first.
func (c *Client) Evaluations(ctx context.Context, tool string) iter.Seq2[contracts.Evaluation, error] {
	return list[contracts.Evaluation](ctx, c, c.scoped("tools", tool, "evaluations"), nil)
}

// Decide waits for an evaluation's decision. It tells progress, if not nil, how far it has got.
func (c *Client) Decide(
	ctx context.Context, evaluation contracts.Evaluation, progress func(contracts.Evaluation),
) (contracts.Evaluation, error) {
	for evaluation.Decision == nil {
		next, err := poll[contracts.Evaluation](ctx, c, c.scoped("evaluations", evaluation.ID), time.Second)
		if err != nil {
			return evaluation, err
		}
		evaluation = next
		if progress != nil && evaluation.Decision == nil {
			progress(evaluation)
		}
	}
	return evaluation, nil
}

// CancelEvaluation ends an evaluation as cancelled, unless it has ended.
func (c *Client) CancelEvaluation(ctx context.Context, id string) (contracts.Evaluation, error) {
	return post[contracts.Evaluation](ctx, c, c.scoped("evaluations", id, "cancel"), nil)
}

// Cases explains a decision case by case, or only where the candidate did not pass.
func (c *Client) Cases(ctx context.Context, decision string, failingOnly bool) iter.Seq2[contracts.CaseReport, error] {
	query := url.Values{"failing": {strconv.FormatBool(failingOnly)}}
	return list[contracts.CaseReport](ctx, c, c.scoped("evaluations", decision, "cases"), query)
}

// Export reads a decision with all its evidence.
func (c *Client) Export(ctx context.Context, decision string) (contracts.Export, error) {
	return get[contracts.Export](ctx, c, c.scoped("evaluations", decision, "export"))
}

// CallOutside calls one side of a comparison, at most once under id. Repeat it until the receipt is final.
func (c *Client) CallOutside(
	ctx context.Context, evaluation, id string, request contracts.OutsideCallRequest,
) (contracts.Receipt, error) {
	return put[contracts.Receipt](ctx, c, c.scoped("evaluations", evaluation, "trials", id), request)
}

// Report gives a comparison its outcomes.
func (c *Client) Report(
	ctx context.Context, evaluation string, outcomes contracts.Outcomes,
) (contracts.Evaluation, error) {
	return put[contracts.Evaluation](ctx, c, c.scoped("evaluations", evaluation, "report"), outcomes)
}
