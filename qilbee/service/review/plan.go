package review

import (
	"cmp"
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/qilbee/service/suite"
)

// plan is what a review of a tool's current release would run.
type plan struct {
	released contracts.Artifact
	cases    []contracts.Case
	// fresh indexes the cases that count.
	fresh []int
	// obstacle, unless nil, is why none may run.
	obstacle error
}

// plan needs a tool with a release.
func (s *Service) plan(
	ctx context.Context, in contracts.Namespace, tool contracts.Tool, spec contracts.PolicySpec,
) (p plan, err error) {
	if p.released, err = s.catalog.Artifact(ctx, in, tool.Name, string(tool.Release.Artifact)); err != nil {
		return p, err
	}
	accepting, err := evalstore.Evaluations.Find(ctx, s.store, in, tool.Release.Decision)
	if err != nil {
		return p, err
	}
	// The release may have been accepted on cases or a holdout that the tool no longer has.
	then, err := s.records.Load(ctx, accepting.Value)
	if err != nil {
		return p, err
	}
	now, err := s.records.LoadHeld(ctx, in, tool)
	if err != nil {
		return p, err
	}
	suites := suite.Records{Store: s.store, In: in}
	if now.Holdout, err = suites.Hidden(ctx, spec.Holdout); err != nil {
		return p, err
	}
	reviewed, err := suites.Hidden(ctx, spec.Review.Suite)
	if err != nil {
		return p, err
	}
	p.cases = reviewed.Cases
	p.fresh = decision.Fresh(
		p.cases, now.Suite, now.HiddenSuite, now.Holdout, then.Suite, then.HiddenSuite, then.Holdout,
	)
	// A case that only lacks its exchanges must not have the release revoked.
	rerun := permission.Rerun{Artifact: p.released, NeedsLive: true}
	for _, index := range p.fresh {
		rerun.Hidden = append(rerun.Hidden, p.cases[index])
	}
	p.obstacle = rerun.Check(spec)
	switch {
	case p.obstacle != nil:
	case needsSecrets(p.released) && !spec.LiveEval:
		// Run without them, it could fail through no fault of its own.
		const secrets = "%s, or a child of it, has secrets, which a review gets only with --live-eval"
		p.obstacle = contracts.NotGranted.Errorf(secrets, tool.Name)
	case len(p.fresh) == 0:
		const none = "the review suite has no fresh case: each is among the cases or the holdout of %s"
		p.obstacle = contracts.InvalidCases.Errorf(none, tool.Name)
	}
	return p, nil
}

// needsSecrets leaves out those for which playback gives placeholders, and a played-back tree's children's.
func needsSecrets(code contracts.Artifact) bool {
	if code.Tree.Network {
		return len(code.Hosts) == 0 && len(code.Secrets) > 0
	}
	return code.Tree.Secrets
}

// CheckPolicy refuses a policy whose review of the current release could never conclude.
func (s *Service) CheckPolicy(
	ctx context.Context, in contracts.Namespace, name string, spec contracts.PolicySpec,
) error {
	if spec.Review.Suite == "" {
		return nil
	}
	if name == "" {
		return contracts.InvalidRequest.Errorf("a review suite belongs in one tool's policy")
	}
	if _, err := (suite.Records{Store: s.store, In: in}).Hidden(ctx, spec.Review.Suite); err != nil {
		return err
	}
	tool, err := s.catalog.Tool(ctx, in, name)
	if err != nil && !errors.Is(err, contracts.NotFound) {
		return err
	}
	if release.Baseline(tool.Value) == "" {
		return nil
	}
	plan, err := s.plan(ctx, in, tool.Value, spec)
	if err := cmp.Or(err, plan.obstacle); err != nil {
		return err
	}
	runsUnder, err := profile.Service{Gate: s.gate}.Spec(ctx, plan.released.Profile)
	if err != nil {
		return err
	}
	check, err := artifact.InputCheck(plan.released.Manifest, runsUnder.Limits)
	if err != nil {
		return err
	}
	for _, index := range plan.fresh {
		// The refusal itself would quote the hidden input.
		if check(plan.cases[index].Input) != nil {
			const unfit = "release %d of %s does not take the input of the review suite's case %d"
			return contracts.InvalidCases.Errorf(unfit, tool.Value.Release.Number, name, index+1)
		}
	}
	return nil
}
