package evaluation

import (
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/pins"
	"github.com/qilbee-tools/platform/qilbee/service/suite"
	"github.com/qilbee-tools/platform/storage"
)

// BindBaseline starts a binding with what a candidate is compared with. That is the current release, but
// paired.v1 needs one that can run, and so after a revocation takes the newest earlier one that can (R2).
func (s *Service) BindBaseline(
	ctx context.Context, in contracts.Namespace, tool contracts.Tool, spec contracts.PolicySpec,
) (contracts.Binding, error) {
	b := contracts.Binding{Namespace: in, Tool: tool.Name, CasesAdded: tool.CasesAdded}
	b.BaselineRelease, b.Baseline = release.Number(tool), release.Baseline(tool)
	if spec.Rule != contracts.RulePaired || tool.Release == nil {
		return b, nil
	}
	tree := pins.Tree{Catalog: s.catalog, In: in}
	checkPins := tree.Check(ctx, nil)
	if b.Baseline != "" {
		if err := checkPins(tool, b.Baseline); !errors.Is(err, contracts.ArtifactRevoked) {
			return b, err
		}
	}
	usable := func(tool contracts.Tool, code digest.Digest) (bool, error) {
		if intact, err := pins.SkipBroken(checkPins)(tool, code); err != nil || !intact {
			return false, err
		}
		return s.canEvaluate(ctx, tree, tool.Name, code, spec)
	}
	earlier, err := release.NewestUsable(tool, s.catalog.History(ctx, in, tool.Name), usable)
	b.AfterRevocation, b.EarlierRelease, b.Baseline = true, earlier.Number, earlier.Artifact
	return b, err
}

// canEvaluate reports whether an artifact still has its grants and its runtime, and may be given hidden cases.
func (s *Service) canEvaluate(
	ctx context.Context, tree pins.Tree, tool string, code digest.Digest, spec contracts.PolicySpec,
) (bool, error) {
	if runnable, err := tree.Runnable(ctx, tool, code); err != nil || !runnable {
		return false, err
	}
	found, err := s.catalog.Artifact(ctx, tree.In, tool, string(code))
	if err != nil {
		return false, err
	}
	if found.Tree.Network {
		holdout, err := suite.Records{Store: s.store, In: tree.In}.Hidden(ctx, spec.Holdout)
		run := permission.Rerun{Artifact: found, Hidden: holdout.Cases, NeedsLive: true, Harness: spec.Evaluator != ""}
		if err != nil || run.Check(spec) != nil {
			return false, err
		}
	}
	profile, err := s.registry.Profiles.Spec(ctx, found.Profile)
	return err == nil && !s.registry.Executors.LacksRuntime(ctx, found.Tenant, profile), err
}

// checkComparable keeps an attempt from being spent where the baseline or the scorer has lost its runtime.
func (o *opening) checkComparable(ctx context.Context, e contracts.Evaluation, spec contracts.PolicySpec) error {
	check := func(tool string, code digest.Digest, remedy string) error {
		if code == "" {
			return nil
		}
		found, err := o.catalog.Artifact(ctx, e.Namespace, tool, string(code))
		if err != nil {
			return err
		}
		profile, err := o.registry.Profiles.Spec(ctx, found.Profile)
		if err == nil && o.registry.Executors.LacksRuntime(ctx, found.Tenant, profile) {
			const lacking = "no executor that this tenant may use has the runtime of artifact %s of %s, %s: %s"
			err = contracts.NoExecutor.Errorf(lacking, code.Short(), tool, profile.Runtime, remedy)
		}
		return err
	}
	if err := check(e.Tool, e.Baseline, "have it moved to a current profile, or revoke it"); err != nil {
		return err
	}
	return check(spec.Scorer.Tool, spec.Scorer.Artifact, "set the policy again, with a scorer that has been moved")
}

// floor is the mean score that a candidate must reach where a revocation has left no baseline.
func (o *opening) floor(ctx context.Context, spec contracts.PolicySpec) (float64, error) {
	results, err := o.records.HoldoutResults(ctx, o.permit.In, o.tool.Release.Decision, spec)
	if err != nil && !storage.IsDamage(err) {
		return 0, err
	}
	return decision.Floor(spec, results), nil
}
