package replay

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/replay"
)

// Plan is what to compare.
type Plan struct {
	contracts.Namespace
	Tool                string
	Baseline, Candidate digest.Digest
	// Key names the runs that confirm a difference, so that starting over only repeats their receipts.
	Key string
	// FailuresOnly is whether a different answer is no change.
	FailuresOnly bool
	// Cases judge their own inputs.
	Cases []contracts.Case
	// Failed are live calls whose inputs are run first, however long that takes. Unless it is erased,
	// covered by a case or answered by the baseline, each is in the findings' Failed.
	Failed []string
}

// Prepare plans a replay of a candidate against a tool's current release, or says why there can be none.
// With a reason, the plan is still whole, for a caller that compares all the same.
func (s *Service) Prepare(
	ctx context.Context, in contracts.Namespace, name string, candidate digest.Digest,
) (plan Plan, reason string, err error) {
	tool, code, err := s.catalog.Revision(ctx, in, name, string(candidate))
	if err != nil {
		return plan, "", err
	}
	policy, err := s.catalog.Policy(ctx, nil, in, tool.Value)
	if err != nil {
		return plan, "", err
	}
	spec, err := s.records.Spec(ctx, in, policy)
	if err != nil {
		return plan, "", err
	}
	plan = Plan{
		Namespace: in, Tool: name, Baseline: release.Baseline(tool.Value), Candidate: candidate,
		FailuresOnly: policy.Rule == contracts.RulePaired,
	}
	if plan.Baseline == "" {
		return plan, replay.WhySkipped(spec, nil, code.Tree), nil
	}
	current, err := s.catalog.Artifact(ctx, in, name, string(plan.Baseline))
	return plan, replay.WhySkipped(spec, &current.Tree, code.Tree), err
}
