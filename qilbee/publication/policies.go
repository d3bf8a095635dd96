package publication

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/storage"
)

const (
	specs           storage.Table[contracts.PolicySpec] = "policy_spec"
	renewalRequests storage.Table[access.Answered[int]] = "renewal_request"
)

// SetPolicy puts a policy in force for a tool, which need not exist yet, or with
// no name, for the scope's tools that have none. It renews no error budget.
func (s *Service) SetPolicy(
	ctx context.Context, caller contracts.Principal, scope, name string, spec contracts.PolicySpec,
) (contracts.PolicyStatus, error) {
	spec = spec.WithDefaults()
	permit, err := s.gate.InScope(ctx, caller, scope, "policy.set", contracts.CanPolicyAdmin)
	if err := cmp.Or(err, spec.Check()); err != nil {
		return contracts.PolicyStatus{}, err
	}
	if spec, err = s.pin(ctx, permit.In, name, spec); err != nil {
		return contracts.PolicyStatus{}, err
	}
	if err := s.checkReviewable(ctx, permit.In, name, spec); err != nil {
		return contracts.PolicyStatus{}, err
	}
	sum, err := digest.Of(spec)
	if err != nil {
		return contracts.PolicyStatus{}, err
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		changed, err := s.catalog.StagePolicy(
			ctx, tx, permit.In, name, contracts.Policy{Rule: spec.Rule, Spec: sum, LiveEval: spec.LiveEval},
		)
		if err != nil || !changed {
			return err
		}
		permit.Audit(
			tx, name,
			map[string]string{"rule": spec.Rule, "spec": string(sum), "live_eval": strconv.FormatBool(spec.LiveEval)},
		)
		return cmp.Or(
			specs.Keep(ctx, s.store, tx, permit.In, sum.Hex(), spec),
			s.restartReviews(ctx, tx, permit.In, name, spec.Review.Suite != ""),
		)
	})
	if err != nil {
		return contracts.PolicyStatus{}, err
	}
	return s.status(ctx, permit.In, name)
}

// pin checks what a spec refers to, and makes its scorer one exact artifact.
func (s *Service) pin(
	ctx context.Context, in contracts.Namespace, name string, spec contracts.PolicySpec,
) (contracts.PolicySpec, error) {
	if spec.Holdout != "" {
		if name == "" {
			return spec, contracts.InvalidRequest.Errorf(
				"a holdout belongs in one tool's policy: under a scope's, each new tool would bring a fresh budget with which to probe it",
			)
		}
		if _, err := s.hiddenSuite(ctx, in, spec.Holdout); err != nil {
			return spec, err
		}
	}
	if spec.Scorer == (contracts.Scorer{}) {
		return spec, nil
	}
	scorer, err := s.catalog.Tool(ctx, in, spec.Scorer.Tool)
	if err == nil && spec.Scorer.Artifact == "" {
		var current contracts.Release
		current, err = release.Callable(scorer.Value, 0, "")
		spec.Scorer.Artifact = current.Artifact
	}
	if err != nil {
		return spec, contracts.Wrap(err, "the scorer")
	}
	pinned, err := s.catalog.Artifact(ctx, in, spec.Scorer.Tool, string(spec.Scorer.Artifact))
	if spec.Scorer.Artifact = pinned.Digest; err == nil {
		err = cmp.Or(release.CheckUsable(scorer.Value, pinned.Digest), checkScorer(pinned), checkSealed(spec, pinned))
	}
	return spec, contracts.Wrap(err, "the scorer")
}

// checkScorer catches a function that could never be called as a scorer, which would otherwise cost an attempt to find.
func checkScorer(scorer contracts.Artifact) error {
	var schema struct {
		Properties map[string]any `json:"properties"`
		Required   []string       `json:"required"`
		Others     any            `json:"additionalProperties"`
	}
	given := []string{"input", "output", "expected"}
	_ = strictjson.Unmarshal(scorer.InputSchema, &schema) // true and false are schemas too
	if slices.ContainsFunc(schema.Required, func(name string) bool { return !slices.Contains(given, name) }) ||
		(schema.Others == false && slices.ContainsFunc(given, func(name string) bool { return schema.Properties[name] == nil })) {
		return contracts.InvalidRequest.Errorf(
			"it must take the arguments input, output and expected, and need no other",
		)
	}
	return nil
}

// checkSealed refuses to show hidden cases to an artifact that could send them out (R6).
func checkSealed(spec contracts.PolicySpec, artifact contracts.Artifact) error {
	if artifact.Tree.Network && !spec.HiddenWithNetwork {
		return contracts.ReferenceMismatch.Errorf(
			"artifact %s has network access, and the policy does not let hidden cases run with that",
			artifact.Digest.Short(),
		)
	}
	return nil
}

// Policy reads the policy in force for a tool, or with no name, the scope's.
func (s *Service) Policy(
	ctx context.Context, caller contracts.Principal, scope, name string,
) (contracts.PolicyStatus, error) {
	permit, err := s.gate.InScope(
		ctx, caller, scope, "policy.read", contracts.CanRead, contracts.CanPolicyAdmin, contracts.CanAudit,
	)
	if err != nil {
		return contracts.PolicyStatus{}, err
	}
	return s.status(ctx, permit.In, name)
}

// Renew gives a tool a fresh error budget and a fresh count of evaluations on hidden cases, once for this ID.
func (s *Service) Renew(
	ctx context.Context, caller contracts.Principal, scope, name, id string,
) (contracts.PolicyStatus, error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "policy.renew", contracts.CanPolicyAdmin)
	if err != nil {
		return contracts.PolicyStatus{}, err
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		tool, errTool := s.catalog.Tool(ctx, permit.In, name)
		asked, errAsked := access.Recall(ctx, s.store, renewalRequests, permit, id, name)
		if err := cmp.Or(errTool, errAsked); err != nil || asked.Exists() {
			return err
		}
		tool.Value.Renewals++
		asked.Value.Answer = tool.Value.Renewals
		tool.Put(tx)
		asked.Put(tx)
		permit.Audit(tx, name, map[string]string{"renewal": strconv.Itoa(tool.Value.Renewals)})
		return nil
	})
	if err != nil {
		return contracts.PolicyStatus{}, err
	}
	return s.status(ctx, permit.In, name)
}

func (s *Service) status(
	ctx context.Context, in contracts.Namespace, name string,
) (status contracts.PolicyStatus, err error) {
	tool := storage.Row[contracts.Tool]{Value: release.NewTool("")}
	if name != "" {
		if tool, err = s.catalog.Tool(ctx, in, name); err != nil {
			return status, err
		}
	}
	if status.Policy, err = s.catalog.Policy(ctx, nil, in, tool.Value); err != nil {
		return status, err
	}
	status.Parameters, err = s.spec(ctx, in, status.Policy)
	if err != nil || name == "" {
		return status, err
	}
	allowance, err := s.allowance(ctx, in, tool.Value)
	paired := status.Rule == contracts.RulePaired
	if left := allowance.left(); paired || tool.Value.HiddenSuite != "" || left < contracts.MaxHiddenEvaluations {
		status.HiddenLeft = &left
	}
	if err != nil || !paired {
		return status, err
	}
	binding, err := s.bindBaseline(ctx, in, tool.Value, status.Parameters)
	if err != nil {
		return status, err
	}
	budget, err := s.budget(ctx, in, tool.Value, binding.Baseline)
	status.Attempts, status.NextAlpha = budget.attempts(), decision.AttemptAlpha(
		status.Parameters.Alpha, budget.attempts()+1,
	)
	return status, err
}

func (s *Service) spec(
	ctx context.Context, in contracts.Namespace, policy contracts.Policy,
) (contracts.PolicySpec, error) {
	if policy.Spec == "" {
		return contracts.PolicySpec{Rule: policy.Rule}, nil
	}
	return specs.Load(ctx, s.store, in, policy.Spec.Hex(), policy.Spec)
}
