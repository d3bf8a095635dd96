package client

import (
	"context"
	"iter"
	"net/url"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
)

// RuntimeStatus says whether the scope is learning, and if not, why.
func (c *Client) RuntimeStatus(ctx context.Context) (contracts.RuntimeStatus, error) {
	return get[contracts.RuntimeStatus](ctx, c, c.scoped("runtime", "status"))
}

// LearningJobs lists the scope's jobs, oldest first, or only those that are not archived.
func (c *Client) LearningJobs(ctx context.Context, hotOnly bool) iter.Seq2[contracts.LearningJob, error] {
	query := url.Values{"hot": {strconv.FormatBool(hotOnly)}}
	return list[contracts.LearningJob](ctx, c, c.scoped("runtime", "jobs"), query)
}

// LearningReport reads a job, with its attempts and receipts.
func (c *Client) LearningReport(ctx context.Context, job string) (contracts.LearningReport, error) {
	return get[contracts.LearningReport](ctx, c, c.scoped("runtime", "report")+"?job="+url.QueryEscape(job))
}

// LearningReviews lists the scope's review obligations.
func (c *Client) LearningReviews(ctx context.Context) iter.Seq2[contracts.LearningReview, error] {
	return list[contracts.LearningReview](ctx, c, c.scoped("runtime", "reviews"), nil)
}

// Procedure reads a revision of a procedure with its recommendation.
// With no reference, it is the recommended one, else the last pushed.
func (c *Client) Procedure(ctx context.Context, name, reference string) (contracts.Procedure, error) {
	return get[contracts.Procedure](ctx, c, c.scoped("procedures", name)+"?artifact="+url.QueryEscape(reference))
}
