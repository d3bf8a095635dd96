// Package policy sets and shows the policy under which a tool is evaluated, and renews its budgets.
package policy

import (
	"cmp"
	"context"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/budget"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/evaluation"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/review"
	"github.com/qilbee-tools/platform/qilbee/service/suite"
	"github.com/qilbee-tools/platform/storage"
)

const renewalRequests storage.Table[access.Answered[int]] = "renewal_request"

// RecordKinds are this package's records, for integrity.Check. Package evalstore has the policies' parameters.
func RecordKinds() []integrity.Kind { return []integrity.Kind{integrity.Of(renewalRequests, nil)} }

// Service is safe for concurrent use. Each method authorises its caller.
type Service struct {
	gate        access.Gate
	store       storage.Store
	catalog     registry.Catalog
	evaluations *evaluation.Service
	reviews     *review.Service
}

// New returns the service.
func New(gate access.Gate, evaluations *evaluation.Service, reviews *review.Service) *Service {
	return &Service{gate, gate.Store, registry.Catalog{Store: gate.Store}, evaluations, reviews}
}

// Set puts a policy in force for a tool, which need not exist yet, or with
// no name, for the scope's tools that have none. It renews no error budget.
func (s *Service) Set(
	ctx context.Context, caller contracts.Principal, scope, name string, spec contracts.PolicySpec,
) (none contracts.PolicyStatus, err error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "policy.set", contracts.CanPolicyAdmin)
	if err != nil {
		return none, err
	}
	if spec, err = s.complete(ctx, permit.In, name, spec.WithDefaults()); err != nil {
		return none, err
	}
	sum, err := digest.Of(spec)
	if err != nil {
		return none, err
	}
	policy := contracts.Policy{Rule: spec.Rule, Spec: sum, LiveEval: spec.LiveEval}
	detail := map[string]string{"rule": spec.Rule, "spec": string(sum), "live_eval": strconv.FormatBool(spec.LiveEval)}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		if changed, err := s.catalog.StagePolicy(ctx, tx, permit, name, policy); err != nil || !changed {
			return err
		}
		permit.Audit(tx, name, detail)
		if err := evalstore.Specs.Keep(ctx, s.store, tx, permit.In, sum.Hex(), spec); err != nil {
			return err
		}
		return s.reviews.Restart(ctx, tx, permit.In, name, spec.Review.Suite != "")
	})
	if err != nil {
		return none, err
	}
	return s.status(ctx, permit.In, name)
}

// complete checks a spec and all that it refers to, and makes its scorer one exact artifact.
func (s *Service) complete(
	ctx context.Context, in contracts.Namespace, name string, spec contracts.PolicySpec,
) (_ contracts.PolicySpec, err error) {
	if err := spec.Check(); err != nil {
		return spec, err
	}
	if spec.Holdout != "" && name == "" {
		return spec, contracts.InvalidRequest.Errorf("a holdout belongs in one tool's policy: " +
			"under a scope's, each new tool would bring a fresh budget with which to probe it")
	}
	if _, err := (suite.Records{Store: s.store, In: in}).Hidden(ctx, spec.Holdout); err != nil {
		return spec, err
	}
	if spec.Scorer != (contracts.Scorer{}) {
		if spec.Scorer.Artifact, err = s.findScorer(ctx, in, spec); err != nil {
			return spec, contracts.Wrap(err, "the scorer")
		}
	}
	return spec, s.reviews.CheckPolicy(ctx, in, name, spec)
}

// findScorer finds the artifact that a spec names, or else the scorer's current release.
func (s *Service) findScorer(
	ctx context.Context, in contracts.Namespace, spec contracts.PolicySpec,
) (digest.Digest, error) {
	tool, err := s.catalog.Tool(ctx, in, spec.Scorer.Tool)
	if err != nil {
		return "", err
	}
	if spec.Scorer.Artifact == "" {
		current, err := release.Callable(tool.Value, 0, "")
		if err != nil {
			return "", err
		}
		spec.Scorer.Artifact = current.Artifact
	}
	scorer, err := s.catalog.Artifact(ctx, in, spec.Scorer.Tool, string(spec.Scorer.Artifact))
	if err != nil {
		return "", err
	}
	usable := release.CheckUsable(tool.Value, scorer.Digest)
	return scorer.Digest, cmp.Or(usable, decision.CheckScorer(scorer), permission.CheckHidden(scorer, spec))
}

// Get reads the policy in force for a tool, or with no name, the scope's.
func (s *Service) Get(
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
		tool, err := s.catalog.Tool(ctx, permit.In, name)
		if err != nil {
			return err
		}
		asked, err := access.FindAnswer(ctx, s.store, renewalRequests, permit, id, name)
		if err != nil || asked.Exists() {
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
	status.Parameters, err = evalstore.Records{Store: s.store}.Spec(ctx, in, status.Policy)
	if err != nil || name == "" {
		return status, err
	}
	allowance, err := budget.ReadAllowance(ctx, s.store, in, tool.Value)
	paired := status.Rule == contracts.RulePaired
	if left := allowance.Left(); paired || tool.Value.HiddenSuite != "" || left < contracts.MaxHiddenEvaluations {
		status.HiddenLeft = &left
	}
	if err != nil || !paired {
		return status, err
	}
	binding, err := s.evaluations.BindBaseline(ctx, in, tool.Value, status.Parameters)
	if err != nil {
		return status, err
	}
	spent, err := budget.ReadErrors(ctx, s.store, in, tool.Value, binding.Baseline)
	status.Attempts = spent.Attempts()
	status.NextAlpha = decision.AttemptAlpha(status.Parameters.Alpha, status.Attempts+1)
	return status, err
}
