package publication

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// reviewJobs has one row for each tool that has ever had a review in its policy.
	reviewJobs storage.Table[reviewJob] = "tool_review_job"
	// reviewer is the subject of what reviews do. No key can have it.
	reviewer = "_reviewer"

	reviewsPerServer = 16
	// firstReviewRetry doubles with each incomplete review in a row, up to the policy's interval.
	firstReviewRetry = 5 * time.Second
	maxDoublings     = 24
)

type reviewJob struct {
	// Open is stored before its first case runs, so that after a crash its calls are only replayed.
	Open       contracts.Review `json:"open,omitzero"`
	Incomplete int              `json:"incomplete,omitzero"`
}

// restartReviews makes a tool's review due now, and takes the lease from one that is
// running. Unless create is set, a tool that was never to be reviewed is left alone.
func (s *Service) restartReviews(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, name string, create bool,
) error {
	job, err := reviewJobs.Get(ctx, s.store, in, name)
	if err == nil && (create || job.Exists()) {
		job.Value, job.Due = reviewJob{}, tx.Now
		job.Put(tx)
	}
	return err
}

// reviewPass is one server's run through a review.
type reviewPass struct {
	*Service
	job *lease.Lease[reviewJob]
	in  contracts.Namespace
}

func (s *Service) review(ctx context.Context, job *lease.Lease[reviewJob]) error {
	key := job.Row.Key
	p := reviewPass{s, job, contracts.Namespace{Tenant: key.Tenant, Scope: key.Scope}}
	room := s.share(key.Tenant).reviewing
	select {
	case room <- struct{}{}:
		defer func() { <-room }()
	default:
		return job.Postpone(ctx, progressInterval)
	}
	tool, errTool := s.catalog.Tool(ctx, p.in, key.ID)
	spec, errSpec := s.spec(ctx, p.in, tool.Value.Policy)
	if err := cmp.Or(errTool, errSpec); err != nil {
		return err
	}
	if spec.Review.Suite == "" || release.Baseline(tool.Value) == "" {
		// The next release or policy wakes it.
		return job.Finish(ctx, func(*storage.Tx) (reviewJob, error) { return reviewJob{}, nil })
	}
	plan, err := s.planReview(ctx, p.in, tool.Value, spec)
	if err := cmp.Or(err, p.open(ctx, tool.Value)); err != nil {
		return err
	}
	review := job.Row.Value.Open
	var ran []contracts.ReviewCase
	if plan.obstacle != nil {
		review.Obstacle = plan.obstacle.Error()
	} else if ran, err = p.runLeased(ctx, review, plan); err != nil {
		return err
	}
	review = decision.ConcludeReview(review, spec.Review, len(plan.cases)-len(plan.fresh), ran)
	return storage.Transact(
		ctx, s.store, func(tx *storage.Tx) error { return p.conclude(ctx, tx, review, spec.Review) },
	)
}

// open binds a new review to the current release and policy, unless the job has one to resume.
func (p reviewPass) open(ctx context.Context, tool contracts.Tool) error {
	if isOfCurrent(p.job.Row.Value.Open, tool) {
		return nil
	}
	now, err := storage.Now(ctx, p.store)
	if err != nil {
		return err
	}
	// The underscore keeps any evaluation from having this ID, and so these calls.
	p.job.Row.Value.Open = contracts.Review{
		ID: "_review:" + strings.ToLower(rand.Text()[:20]), Tool: tool.Name,
		Release: tool.Release.Number, Artifact: tool.Release.Artifact, Policy: tool.Policy, StartedAt: now,
	}
	return p.job.Renew(ctx)
}

func isOfCurrent(review contracts.Review, tool contracts.Tool) bool {
	return review.Release == release.Number(tool) && review.Artifact == release.Baseline(tool) &&
		review.Policy == tool.Policy
}

// runLeased runs the fresh cases one at a time, so that none crowds another, and keeps the lease meanwhile.
func (p reviewPass) runLeased(
	ctx context.Context, review contracts.Review, plan reviewPlan,
) ([]contracts.ReviewCase, error) {
	cases := &caserun.Runner{Invoker: p.invoker, Calls: p.calls, In: p.in}
	request := invocation.Request{
		Caller:           invocation.Evaluator,
		Tool:             review.Tool,
		ExpectedArtifact: review.Artifact,
		Purpose:          invocation.HiddenEvaluation,
		Job:              review.ID,
	}
	ran := make([]contracts.ReviewCase, len(plan.fresh))
	err := whileLeased(ctx, p.job, func(ctx context.Context) (err error) {
		defer padDuration(ctx, time.Now())
		for i := 0; i < len(ran) && err == nil; i++ {
			index := plan.fresh[i]
			ran[i].Number = index + 1
			ran[i].Attempt, _, err = cases.Grade(
				ctx, decision.CallPrefix(review.ID, decision.HiddenCases, index, decision.Candidate), request,
				plan.cases[index],
			)
		}
		return err
	})
	if err != nil {
		p.stopIfSuperseded(ctx, review, cases)
	}
	return ran, err
}

// stopIfSuperseded ends the calls of a review that nobody will resume. Those of one that is only changing hands must go on.
func (p reviewPass) stopIfSuperseded(ctx context.Context, review contracts.Review, cases *caserun.Runner) {
	job, err := reviewJobs.Get(ctx, p.store, p.in, review.Tool)
	if err != nil || job.Value.Open.ID == review.ID {
		return
	}
	if err := cases.StopOpen(ctx); err != nil {
		p.gate.Log.WarnContext(ctx, "stop a superseded review's calls", "review", review.ID, "error", err)
	}
}

// conclude stages the verdict, what follows from it and the next turn, under the lease and the tool's guard.
// A review whose release or policy has changed is dropped.
func (p reviewPass) conclude(
	ctx context.Context, tx *storage.Tx, review contracts.Review, policy contracts.ReviewPolicy,
) error {
	tool, errTool := p.catalog.Tool(ctx, p.in, review.Tool)
	job, errJob := reviewJobs.Get(ctx, p.store, p.in, review.Tool)
	if err := cmp.Or(errTool, errJob); err != nil {
		return err
	}
	if job.Version != p.job.Row.Version {
		return storage.ErrConflict
	}
	current, interval, incomplete := isOfCurrent(review, tool.Value), time.Duration(
		policy.EveryMS,
	)*time.Millisecond, job.Value.Incomplete
	job.Value, job.Due = reviewJob{}, tx.Now
	switch {
	case !current || review.Verdict == contracts.VerdictRejected:
	case review.Verdict == contracts.VerdictAccepted:
		job.Due = tx.Now.Add(interval)
	default:
		job.Value.Incomplete, job.Due = incomplete+1, tx.Now.Add(
			min(interval, firstReviewRetry<<min(incomplete, maxDoublings)),
		)
	}
	if job.Put(tx); !current {
		return nil
	}
	reviews.New(p.in, review.Tool+"/"+storage.Rank(review.StartedAt), review).Put(tx)
	if review.Verdict != contracts.VerdictRejected {
		tool.Guard(tx)
		return nil
	}
	permit := access.Permit{
		In:     p.in,
		Caller: contracts.Principal{Tenant: p.in.Tenant, Grant: contracts.Grant{Subject: reviewer}},
		Action: "tool.review",
	}
	revocation := contracts.Revocation{
		Artifact:  review.Artifact,
		Cause:     contracts.CauseReview,
		Reason:    "it failed on the review suite",
		RevokedBy: reviewer,
	}
	_, err := p.stageFallback(ctx, tx, permit, tool, revocation, map[string]string{"review": review.ID})
	return err
}

// reviewOrDrop drops a review that rests on a damaged record, since erasures wait for its end, and tries a new one later.
func (s *Service) reviewOrDrop(ctx context.Context, job *lease.Lease[reviewJob]) error {
	err := s.review(ctx, job)
	if !storage.IsDamage(err) {
		return err
	}
	s.gate.Log.WarnContext(
		ctx, "a review rests on a damaged record: run qilbeed check", "tool", job.Row.Key.ID, "error", err,
	)
	job.Row.Value.Open = contracts.Review{}
	return job.Postpone(ctx, firstReviewRetry)
}
