package review

import (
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
	releases "github.com/qilbee-tools/platform/qilbee/service/release"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// reviewer is the subject of what reviews do. No key can have it.
	reviewer = "_reviewer"
	// firstRetry doubles with each incomplete review in a row, up to the policy's interval.
	firstRetry   = 5 * time.Second
	maxDoublings = 24
)

// pass is one server's run through a review.
type pass struct {
	*Service
	held *lease.Lease[job]
	in   contracts.Namespace
}

// reviewOrDrop drops a review that rests on a damaged record, since erasures wait for its end. A new one follows later.
func (s *Service) reviewOrDrop(ctx context.Context, held *lease.Lease[job]) error {
	key := held.Row.Key
	err := pass{s, held, contracts.Namespace{Tenant: key.Tenant, Scope: key.Scope}}.run(ctx)
	if !storage.IsDamage(err) {
		return err
	}
	s.gate.Log.WarnContext(ctx, "a review rests on a damaged record: run qilbeed check", "tool", key.ID, "error", err)
	held.Row.Value.Open = contracts.Review{}
	return held.Postpone(ctx, firstRetry)
}

func (p pass) run(ctx context.Context) error {
	tool, err := p.catalog.Tool(ctx, p.in, p.held.Row.Key.ID)
	if err != nil {
		return err
	}
	spec, err := p.records.Spec(ctx, p.in, tool.Value.Policy)
	if err != nil {
		return err
	}
	if spec.Review.Suite == "" || release.Baseline(tool.Value) == "" || tool.Value.Archived != nil {
		// The next release, policy or undo of the archiving wakes it.
		return p.held.Finish(ctx, func(*storage.Tx) (job, error) { return job{}, nil })
	}
	plan, err := p.plan(ctx, p.in, tool.Value, spec)
	if err != nil {
		return err
	}
	if err := p.open(ctx, tool.Value); err != nil {
		return err
	}
	review := p.held.Row.Value.Open
	var ran []contracts.ReviewCase
	if plan.obstacle != nil {
		review.Obstacle = plan.obstacle.Error()
	} else if ran, err = p.runCases(ctx, review, plan); err != nil {
		return err
	}
	review = decision.ConcludeReview(review, spec.Review, len(plan.cases)-len(plan.fresh), ran)
	return storage.Transact(
		ctx, p.store, func(tx *storage.Tx) error { return p.conclude(ctx, tx, review, spec.Review) },
	)
}

// open binds a new review to the current release and policy, unless the job has one to resume.
func (p pass) open(ctx context.Context, tool contracts.Tool) error {
	if isOfCurrent(p.held.Row.Value.Open, tool) {
		return nil
	}
	now, err := storage.Now(ctx, p.store)
	if err != nil {
		return err
	}
	// The underscore keeps any evaluation from having this ID, and so these calls.
	p.held.Row.Value.Open = contracts.Review{
		ID: "_review:" + strings.ToLower(rand.Text()[:20]), Tool: tool.Name,
		Release: tool.Release.Number, Artifact: tool.Release.Artifact, Policy: tool.Policy, StartedAt: now,
	}
	return p.held.Renew(ctx)
}

func isOfCurrent(review contracts.Review, tool contracts.Tool) bool {
	return review.Release == release.Number(tool) && review.Artifact == release.Baseline(tool) &&
		review.Policy == tool.Policy
}

// runCases runs the fresh cases one at a time, so that none crowds another, and keeps the lease meanwhile.
func (p pass) runCases(ctx context.Context, review contracts.Review, plan plan) ([]contracts.ReviewCase, error) {
	cases := &caserun.Runner{Invoker: p.invoker, Store: p.store, In: p.in}
	request := invocation.Request{
		Caller:           invocation.Evaluator,
		Tool:             review.Tool,
		ExpectedArtifact: review.Artifact,
		Purpose:          invocation.HiddenEvaluation,
		Job:              review.ID,
		Consent:          invocation.ConsentOf(review.Policy.LiveEval),
	}
	ran := make([]contracts.ReviewCase, len(plan.fresh))
	err := p.held.Hold(ctx, func(ctx context.Context) (err error) {
		defer caserun.PadDuration(ctx, time.Now())
		for i := 0; i < len(ran) && err == nil; i++ {
			index := plan.fresh[i]
			ran[i].Number = index + 1
			prefix := decision.CallPrefix(review.ID, decision.HiddenCases, index, decision.Candidate)
			ran[i].CaseRun, _, err = cases.Grade(ctx, prefix, request, plan.cases[index])
		}
		return err
	}, nil)
	if err != nil {
		p.stopIfSuperseded(ctx, review, cases)
	}
	return ran, err
}

// stopIfSuperseded ends the calls of a review that nobody will resume.
// Those of one that another server takes over must go on.
func (p pass) stopIfSuperseded(ctx context.Context, review contracts.Review, cases *caserun.Runner) {
	row, err := jobs.Get(ctx, p.store, p.in, review.Tool)
	if err != nil || row.Value.Open.ID == review.ID {
		return
	}
	if err := cases.StopOpen(ctx); err != nil {
		p.gate.Log.WarnContext(ctx, "stop a superseded review's calls", "review", review.ID, "error", err)
	}
}

// conclude stages the verdict, what follows from it and the next turn, under the lease and the tool's guard.
// A review whose release or policy has changed is dropped.
func (p pass) conclude(
	ctx context.Context, tx *storage.Tx, review contracts.Review, policy contracts.ReviewPolicy,
) error {
	tool, err := p.catalog.Tool(ctx, p.in, review.Tool)
	if err != nil {
		return err
	}
	row, err := jobs.Get(ctx, p.store, p.in, review.Tool)
	if err != nil {
		return err
	}
	if row.Version != p.held.Row.Version {
		return storage.ErrConflict
	}
	current, incomplete := isOfCurrent(review, tool.Value), row.Value.Incomplete
	interval := time.Duration(policy.EveryMS) * time.Millisecond
	row.Value, row.Due = job{}, tx.Now
	switch {
	case !current || review.Verdict == contracts.VerdictRejected:
	case review.Verdict == contracts.VerdictAccepted:
		row.Due = tx.Now.Add(interval)
	default:
		row.Value.Incomplete = incomplete + 1
		row.Due = tx.Now.Add(min(interval, firstRetry<<min(incomplete, maxDoublings)))
	}
	row.Put(tx)
	if !current {
		return nil
	}
	reviews.New(p.in, review.Tool+"/"+storage.Rank(review.StartedAt), review).Put(tx)
	if review.Verdict != contracts.VerdictRejected {
		tool.Guard(tx)
		return nil
	}
	caller := contracts.Principal{Tenant: p.in.Tenant, Grant: contracts.Grant{Subject: reviewer}}
	permit := access.Permit{In: p.in, Caller: caller, Action: "tool.review"}
	change := releases.Change{Tx: tx, Permit: permit, Tool: tool, Detail: map[string]string{"review": review.ID}}
	_, err = p.releases.StageFallback(ctx, change, contracts.Revocation{
		Artifact: review.Artifact, Cause: contracts.CauseReview, RevokedBy: reviewer,
		Reason: "it failed on the review suite",
	})
	return err
}
