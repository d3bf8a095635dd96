package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// Push stores a revision of a tool.
func (c *Client) Push(ctx context.Context, tool string, request contracts.PushRequest) (contracts.Artifact, error) {
	return send[contracts.Artifact](ctx, c, http.MethodPost, c.scoped("tools", tool, "artifacts"), request)
}

// Evaluate starts an evaluation under id. If one already covers the same
// comparison, that is returned instead, under its own ID.
func (c *Client) Evaluate(
	ctx context.Context,
	id string,
	request contracts.EvaluationRequest,
) (contracts.Evaluation, error) {
	return send[contracts.Evaluation](ctx, c, http.MethodPut, c.scoped("evaluations", id), request)
}

// Evaluation reads an evaluation, after waiting up to 30 seconds of wait for its decision.
func (c *Client) Evaluation(ctx context.Context, id string, wait time.Duration) (contracts.Evaluation, error) {
	return send[contracts.Evaluation](ctx, c, http.MethodGet, c.scoped("evaluations", id)+waitQuery(wait), nil)
}

// Evaluations lists a tool's evaluations, newest first.
func (c *Client) Evaluations(ctx context.Context, tool string) iter.Seq2[contracts.Evaluation, error] {
	return list[contracts.Evaluation](ctx, c, c.scoped("tools", tool, "evaluations"), nil)
}

// Decide waits for an evaluation's decision. It tells progress, if not nil, how far it has got.
func (c *Client) Decide(
	ctx context.Context,
	evaluation contracts.Evaluation,
	progress func(contracts.Evaluation),
) (contracts.Evaluation, error) {
	for evaluation.Decision == nil {
		next, err := poll[contracts.Evaluation](ctx, c, c.scoped("evaluations", evaluation.ID)+waitQuery(time.Second))
		if err != nil {
			return evaluation, err
		}
		if evaluation = next; progress != nil && evaluation.Decision == nil {
			progress(evaluation)
		}
	}
	return evaluation, nil
}

// CancelEvaluation ends an evaluation as cancelled, unless it has ended.
func (c *Client) CancelEvaluation(ctx context.Context, id string) (contracts.Evaluation, error) {
	return send[contracts.Evaluation](ctx, c, http.MethodPost, c.scoped("evaluations", id, "cancel"), nil)
}

// Cases explains a decision case by case, or only where the candidate did not pass.
func (c *Client) Cases(ctx context.Context, decision string, failingOnly bool) iter.Seq2[contracts.CaseReport, error] {
	return list[contracts.CaseReport](
		ctx,
		c,
		c.scoped("evaluations", decision, "cases"),
		url.Values{"failing": {strconv.FormatBool(failingOnly)}},
	)
}

// Publish releases the candidate of an accepted decision.
func (c *Client) Publish(
	ctx context.Context,
	tool string,
	request contracts.PublishRequest,
) (contracts.Release, error) {
	return send[contracts.Release](ctx, c, http.MethodPost, c.scoped("tools", tool, "releases"), request)
}

// Rollback returns a tool to an earlier release, once for this id. While its
// artifact is being moved off a retired profile, the refusal is contracts.StillOpen: repeat it.
func (c *Client) Rollback(
	ctx context.Context,
	tool, id string,
	request contracts.RollbackRequest,
) (contracts.Release, error) {
	return send[contracts.Release](ctx, c, http.MethodPut, c.scoped("tools", tool, "rollbacks", id), request)
}

// Revoke withdraws an artifact for good, and names the released tools that pin it.
func (c *Client) Revoke(
	ctx context.Context,
	tool string,
	request contracts.RevokeRequest,
) (contracts.RevokeResult, error) {
	return send[contracts.RevokeResult](ctx, c, http.MethodPost, c.scoped("tools", tool, "revocations"), request)
}

// Signal revokes an artifact as unsafe, once for this id. If it is current, the tool falls back.
func (c *Client) Signal(
	ctx context.Context,
	tool, id string,
	request contracts.SignalRequest,
) (contracts.Signal, error) {
	return send[contracts.Signal](ctx, c, http.MethodPut, c.scoped("tools", tool, "signals", id), request)
}

// Reviews lists the reviews of a tool's releases, newest first.
func (c *Client) Reviews(ctx context.Context, tool string) iter.Seq2[contracts.Review, error] {
	return list[contracts.Review](ctx, c, c.scoped("tools", tool, "reviews"), nil)
}

// Tools lists the scope's tools by name.
func (c *Client) Tools(ctx context.Context) iter.Seq2[contracts.Tool, error] {
	return list[contracts.Tool](ctx, c, c.scoped("tools"), nil)
}

// Tool reads a tool.
func (c *Client) Tool(ctx context.Context, name string) (contracts.Tool, error) {
	return send[contracts.Tool](ctx, c, http.MethodGet, c.scoped("tools", name), nil)
}

// Artifacts lists a tool's revisions, newest first.
func (c *Client) Artifacts(ctx context.Context, tool string) iter.Seq2[contracts.Artifact, error] {
	return list[contracts.Artifact](ctx, c, c.scoped("tools", tool, "artifacts"), nil)
}

// Artifact reads a revision, given its digest or the first 8 or more digits of that.
func (c *Client) Artifact(ctx context.Context, tool, reference string) (contracts.Artifact, error) {
	return send[contracts.Artifact](ctx, c, http.MethodGet, c.scoped("tools", tool, "artifacts", reference), nil)
}

// Releases lists a tool's history, newest first.
func (c *Client) Releases(ctx context.Context, tool string) iter.Seq2[contracts.Release, error] {
	return list[contracts.Release](ctx, c, c.scoped("tools", tool, "releases"), nil)
}

// Release reads one entry of a tool's history.
func (c *Client) Release(ctx context.Context, tool string, number int) (contracts.Release, error) {
	return send[contracts.Release](
		ctx,
		c,
		http.MethodGet,
		c.scoped("tools", tool, "releases", strconv.Itoa(number)),
		nil,
	)
}

// Grant adds to a tool's permissions, or withdraws some. The tool need not exist yet.
func (c *Client) Grant(ctx context.Context, tool string, request contracts.GrantRequest) (contracts.Tool, error) {
	return send[contracts.Tool](ctx, c, http.MethodPost, c.scoped("tools", tool, "grants"), request)
}
