package move

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/permission"
)

// loadCases loads the very cases on which the artifact was accepted or, if none remains, those that its tool holds.
func (m *mover) loadCases(ctx context.Context, p plan) (x contracts.Export, held bool, err error) {
	if x, err = m.records.Load(ctx, p.accepting); err != nil {
		return x, false, err
	}
	if hasCases(x) {
		// Damage to the baseline's results must show before an evaluation rests on them.
		err = m.records.AddResults(ctx, &x)
		return x, false, err
	}
	if x, err = m.records.LoadHeld(ctx, m.permit.In, p.tool); err == nil && !hasCases(x) {
		const none = "%s has no case left, and nothing is released without evidence: ship it again with cases"
		err = contracts.InvalidCases.Errorf(none, p.tool.Name)
	}
	return x, true, err
}

func hasCases(x contracts.Export) bool {
	return len(x.Suite.Remaining().Cases)+len(x.HiddenSuite.Remaining().Cases)+len(x.Holdout.Remaining().Cases) > 0
}

// bind makes the counterpart, and binds it to its cases.
func (m *mover) bind(ctx context.Context, p plan) (e contracts.Evaluation, spec contracts.PolicySpec, err error) {
	then, held, err := m.loadCases(ctx, p)
	if err != nil {
		return e, spec, err
	}
	inForce, err := m.records.Spec(ctx, m.permit.In, p.policy)
	if err != nil {
		return e, spec, err
	}
	rerun := permission.Rerun{
		Artifact: p.code, NeedsLive: held || p.accepting.Live(),
		Visible: then.Suite.Cases, Hidden: slices.Concat(then.HiddenSuite.Cases, then.Holdout.Cases),
	}
	if err := rerun.Check(inForce); err != nil {
		return e, spec, err
	}
	hidden := &contracts.Hidden{Cases: len(then.HiddenSuite.Cases), Holdout: len(then.Holdout.Cases), Seed: rand.Text()}
	if hidden.Cases+hidden.Holdout == 0 {
		hidden = nil
	}
	spec = decision.MoveSpec(then.Policy, inForce)
	if spec.Scorer.Artifact != "" {
		scorer, err := m.moveScorer(ctx, contracts.Component{Tool: spec.Scorer.Tool, Artifact: spec.Scorer.Artifact})
		if err != nil {
			return e, spec, contracts.Wrap(err, "its scorer")
		}
		spec.Scorer.Artifact = scorer.Artifact
	}
	moved, err := m.rebuild(ctx, p.code, p.to)
	if err != nil {
		return e, spec, err
	}
	sum, err := digest.Of(spec)
	return contracts.Evaluation{
		ID:          "move-" + strings.ToLower(rand.Text()[:20]),
		Function:    moved.Function,
		Proposer:    moved.PushedBy,
		RequestedBy: m.permit.Caller.Subject,
		Cases:       len(then.Suite.Cases),
		Hidden:      hidden,
		Binding: contracts.Binding{
			Namespace:       m.permit.In,
			Tool:            moved.Tool,
			BaselineRelease: p.release,
			Baseline:        p.code.Digest,
			Candidate:       moved.Digest,
			Suite:           then.Evaluation.Suite,
			HiddenSuite:     then.Evaluation.HiddenSuite,
			Profile:         moved.Profile,
			Harness:         moved.Runtime.Harness,
			Policy:          contracts.Policy{Rule: contracts.RuleMove, Spec: sum, LiveEval: spec.LiveEval},
			Move: contracts.MoveBasis{
				Decision: p.accepting.ID, Scorer: then.Policy.Scorer.Artifact, HeldCases: held, Policy: p.policy,
			},
		},
	}, spec, err
}
