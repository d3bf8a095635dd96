package publication

import (
	"cmp"
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/storage"
)

// bindBaseline starts a binding with what a candidate is compared with. That is the current release, but
// paired.v1 needs one that can run, and so after a revocation takes the newest earlier one that can (R2).
func (s *Service) bindBaseline(
	ctx context.Context, in contracts.Namespace, tool contracts.Tool, spec contracts.PolicySpec,
) (contracts.Binding, error) {
	b := contracts.Binding{
		Namespace:       in,
		Tool:            tool.Name,
		BaselineRelease: release.Number(tool),
		Baseline:        release.Baseline(tool),
	}
	if spec.Rule != contracts.RulePaired || tool.Release == nil {
		return b, nil
	}
	pins := s.pinCheck(ctx, nil, in)
	if b.Baseline != "" {
		if err := pins(tool, b.Baseline); !errors.Is(err, contracts.ArtifactRevoked) {
			return b, err
		}
	}
	earlier, err := release.NewestUsable(
		tool,
		s.history(ctx, in, tool.Name),
		func(tool contracts.Tool, code digest.Digest) (bool, error) {
			if intact, err := skipBroken(pins)(tool, code); err != nil || !intact {
				return false, err
			}
			return s.canEvaluate(ctx, in, tool.Name, code, spec)
		},
	)
	b.AfterRevocation, b.EarlierRelease, b.Baseline = true, earlier.Number, earlier.Artifact
	return b, err
}

// canEvaluate reports whether an artifact still has its grants and its runtime, and may be given hidden cases.
func (s *Service) canEvaluate(
	ctx context.Context, in contracts.Namespace, tool string, code digest.Digest, spec contracts.PolicySpec,
) (bool, error) {
	granted, errGranted := s.catalog.Whole(ctx, in, tool, code)
	found, errFound := s.catalog.Artifact(ctx, in, tool, string(code))
	if err := cmp.Or(errGranted, errFound); err != nil || !granted {
		return false, err
	}
	if checkSealed(spec, found) != nil ||
		permission.CheckLive(found.Manifest, contracts.Policy{LiveEval: spec.LiveEval}) != nil {
		return false, nil
	}
	profile, err := s.registry.Profiles.Spec(ctx, found.Profile)
	return err == nil && !s.registry.Executors.LacksRuntime(ctx, profile), err
}

// floor is the mean score that a candidate must reach where a revocation has left no baseline.
func (o opening) floor(ctx context.Context, spec contracts.PolicySpec) (float64, error) {
	record, err := o.holdoutRecord(ctx, spec)
	if err != nil && !storage.IsDamage(err) {
		return 0, err
	}
	return decision.Floor(spec, record), nil
}

// holdoutRecord returns how the current release did when it was accepted, if that was on this holdout and scorer.
func (o opening) holdoutRecord(ctx context.Context, spec contracts.PolicySpec) ([]contracts.Trial, error) {
	accepting, err := evaluations.Find(ctx, o.store, o.permit.In, o.tool.Release.Decision)
	if err != nil {
		return nil, err
	}
	then, err := o.spec(ctx, o.permit.In, accepting.Value.Policy)
	if err != nil || spec.Holdout == "" || then.Holdout != spec.Holdout || then.Scorer != spec.Scorer {
		return nil, err
	}
	x := contracts.Export{Evaluation: accepting.Value}
	if err := o.addFindings(ctx, &x); err != nil {
		return nil, err
	}
	return x.HiddenTrials.Holdout, nil
}
