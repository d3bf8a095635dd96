package dryrun

import (
	"context"
	"errors"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/release"
)

// refusals lists what would stop a ship of the candidate, whatever its cases show.
func (p *plan) refusals(ctx context.Context) (all []contracts.Refusal, _ error) {
	for _, check := range []func(context.Context) error{p.checkPolicy, p.checkRolledBack, p.checkBreaking} {
		err := check(ctx)
		refusal, refused := errors.AsType[*contracts.Error](err)
		switch {
		case refused && refusal.RetryAfter == 0:
			all = append(all, contracts.Refusal{Code: refusal.Code, Message: refusal.Message})
		case err != nil:
			return nil, err
		}
	}
	return all, nil
}

func (p *plan) checkPolicy(context.Context) error {
	isNew := p.Candidate.Digest != release.Baseline(p.Tool)
	switch {
	case isNew && p.spec.Evaluator != "":
		return contracts.ReferenceMismatch.Errorf(
			"the policy of %s leaves evaluations to the harness of %s", p.Tool.Name, p.spec.Evaluator,
		)
	case isNew && p.spec.SeparatePublisher:
		return contracts.Forbidden.Errorf(
			"the policy of %s needs someone other than whoever pushes a revision to publish it", p.Tool.Name,
		)
	}
	return nil
}

func (p *plan) checkRolledBack(ctx context.Context) error {
	if !p.Request.KeepRollbacks {
		return nil
	}
	return p.Registry.CheckNotRolledBack(ctx, p.Tool, p.Candidate)
}

func (p *plan) checkBreaking(ctx context.Context) error {
	if p.Tool.Release == nil {
		return nil
	}
	current, err := p.Registry.Catalog().Artifact(ctx, p.permit.In, p.Tool.Name, string(p.Tool.Release.Artifact))
	if err != nil {
		return err
	}
	if breaks := artifact.Breaks(current.Signature, p.Candidate.Signature); len(breaks) > 0 {
		return contracts.BreakingChange.Errorf(
			"it would break callers of release %d: %.2000s. To publish it anyway, give --allow-breaking",
			p.Tool.Release.Number, strings.Join(breaks, "; "),
		)
	}
	return nil
}
