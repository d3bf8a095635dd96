package publication

import (
	"cmp"
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/storage"
)

// reviews holds the concluded ones. Their IDs are the tool's name, a slash and a rank.
const reviews storage.Table[contracts.Review] = "tool_review"

// Reviews lists a tool's reviews, newest first. Only an auditor gets their findings (R6).
func (s *Service) Reviews(
	ctx context.Context, caller contracts.Principal, scope, name string, page contracts.PageRequest,
) (contracts.Page[contracts.Review], error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "review.list", contracts.CanRead, contracts.CanAudit)
	if err == nil {
		_, err = s.catalog.Tool(ctx, permit.In, name)
	}
	if err != nil {
		return contracts.Page[contracts.Review]{}, err
	}
	listed, err := reviews.Page(
		ctx, s.store, storage.Query{Tenant: caller.Tenant, Scope: scope, Prefix: name + "/", Reverse: true}, page,
	)
	if !caller.Can(contracts.CanAudit) {
		for i := range listed.Items {
			listed.Items[i].Findings = nil
		}
	}
	return listed, err
}

// reviewPlan is what a review of a tool's current release would run.
type reviewPlan struct {
	released contracts.Artifact
	cases    []contracts.Case
	// fresh indexes the cases that count.
	fresh []int
	// obstacle, unless nil, is why none may run.
	obstacle error
}

// planReview needs a tool with a release.
func (s *Service) planReview(
	ctx context.Context, in contracts.Namespace, tool contracts.Tool, spec contracts.PolicySpec,
) (reviewPlan, error) {
	released, errArtifact := s.catalog.Artifact(ctx, in, tool.Name, string(tool.Release.Artifact))
	accepting, errDecision := evaluations.Find(ctx, s.store, in, tool.Release.Decision)
	if err := cmp.Or(errArtifact, errDecision); err != nil {
		return reviewPlan{}, err
	}
	// The release may have been accepted on cases or a holdout that the tool no longer has.
	then, errThen := s.materials(ctx, accepting.Value)
	visible, errVisible := s.suite(ctx, in, tool.Name, tool.Suite)
	hidden, errHidden := s.hiddenSuite(ctx, in, tool.HiddenSuite)
	holdout, errHoldout := s.hiddenSuite(ctx, in, spec.Holdout)
	suite, errSuite := s.hiddenSuite(ctx, in, spec.Review.Suite)
	plan := reviewPlan{
		released: released,
		cases:    suite.Cases,
		fresh:    decision.Fresh(suite.Cases, visible, hidden, holdout, then.Suite, then.HiddenSuite, then.Holdout),
		obstacle: cmp.Or(
			permission.CheckLive(released.Manifest, contracts.Policy{LiveEval: spec.LiveEval}),
			checkSealed(spec, released),
		),
	}
	switch {
	case plan.obstacle != nil:
	case released.Tree.Secrets && !spec.LiveEval:
		// Run without them, it could fail through no fault of its own.
		plan.obstacle = contracts.NotGranted.Errorf(
			"%s, or a child of it, has secrets, which a review gets only with --live-eval", tool.Name,
		)
	case len(plan.fresh) == 0:
		plan.obstacle = contracts.InvalidCases.Errorf(
			"the review suite has no fresh case: each is among the cases or the holdout of %s", tool.Name,
		)
	}
	return plan, cmp.Or(errThen, errVisible, errHidden, errHoldout, errSuite)
}

// checkReviewable refuses a policy whose review of the current release could never conclude.
func (s *Service) checkReviewable(
	ctx context.Context, in contracts.Namespace, name string, spec contracts.PolicySpec,
) error {
	if spec.Review.Suite == "" {
		return nil
	}
	if name == "" {
		return contracts.InvalidRequest.Errorf("a review suite belongs in one tool's policy")
	}
	if _, err := s.hiddenSuite(ctx, in, spec.Review.Suite); err != nil {
		return err
	}
	tool, err := s.catalog.Tool(ctx, in, name)
	if err != nil && !errors.Is(err, contracts.NotFound) {
		return err
	}
	if release.Baseline(tool.Value) == "" {
		return nil
	}
	plan, err := s.planReview(ctx, in, tool.Value, spec)
	if err := cmp.Or(err, plan.obstacle); err != nil {
		return err
	}
	profile, errProfile := s.registry.Profiles.Spec(ctx, plan.released.Profile)
	check, errCheck := artifact.InputCheck(plan.released.Manifest, profile.Limits)
	if err := cmp.Or(errProfile, errCheck); err != nil {
		return err
	}
	for _, index := range plan.fresh {
		// The refusal itself would quote the hidden input.
		if check(plan.cases[index].Input) != nil {
			return contracts.InvalidCases.Errorf(
				"release %d of %s does not take the input of the review suite's case %d", tool.Value.Release.Number,
				name, index+1,
			)
		}
	}
	return nil
}
