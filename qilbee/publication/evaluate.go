package publication

import (
	"cmp"
	"context"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/registry"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/storage"
)

// Evaluate starts an evaluation under the caller's ID. If the same comparison is
// running or was decided, it returns that evaluation instead, with its own ID (R1).
func (s *Service) Evaluate(ctx context.Context, caller contracts.Principal, scope, id string, request contracts.EvaluationRequest) (contracts.Evaluation, error) {
	var none contracts.Evaluation
	permit, err := s.gate.InScope(ctx, caller, scope, "evaluation.start", contracts.CanEvaluate)
	if err == nil && request.ReplaceCases {
		permit.Action = "evaluation.replace_cases"
		err = s.gate.Require(ctx, permit, contracts.CanPolicyAdmin)
	}
	if err != nil {
		return none, err
	}
	if request.Push != nil && request.Artifact != "" {
		return none, contracts.InvalidRequest.Errorf(`give "push" or "artifact", not both`)
	}

	var push *registry.Push
	var asked storage.Row[answered[string]]
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) (err error) {
		if asked, err = recall(ctx, s.store, evaluationRequests, permit, id, request); err != nil || asked.Exists() {
			return err
		}
		if request.Push != nil && push == nil {
			if push, err = s.registry.Prepare(ctx, caller, scope, request.Tool, *request.Push); err != nil {
				return err
			}
		}
		tool, candidate, err := s.candidate(ctx, tx, permit.In, request, push)
		if err := cmp.Or(err, release.CheckUsable(tool, candidate.Digest)); err != nil {
			return err
		}
		asked.Value.Answer, err = s.start(ctx, tx, permit, id, tool, candidate, request)
		asked.Put(tx)
		return err
	})
	if err != nil {
		return none, err
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
	row, err := evaluations.Find(ctx, s.store, permit.In, asked.Value.Answer)
	return row.Value, err
}

// candidate finds or stages the artifact to evaluate, and guards its tool.
func (s *Service) candidate(ctx context.Context, tx *storage.Tx, in contracts.Namespace, request contracts.EvaluationRequest, push *registry.Push) (contracts.Tool, contracts.Artifact, error) {
	if push != nil {
		return push.Stage(ctx, tx)
	}
	tool, err := s.catalog.Tool(ctx, in, request.Tool)
	if err != nil {
		return tool.Value, contracts.Artifact{}, err
	}
	tool.Guard(tx)
	candidate, err := s.catalog.Artifact(ctx, in, request.Tool, cmp.Or(request.Artifact, string(tool.Value.Latest)))
	return tool.Value, candidate, err
}

// start stages an evaluation unless one answers already, and returns the ID of whichever does.
func (s *Service) start(ctx context.Context, tx *storage.Tx, permit access.Permit, id string, tool contracts.Tool, candidate contracts.Artifact, request contracts.EvaluationRequest) (string, error) {
	suite, err := s.extendSuite(ctx, tool, candidate, request)
	if err != nil {
		return "", err
	}
	binding := contracts.Binding{
		Namespace: permit.In, Tool: tool.Name, BaselineRelease: release.Number(tool), Baseline: release.Baseline(tool),
		Candidate: candidate.Digest, Policy: tool.Policy, Profile: candidate.Profile, Harness: candidate.Runtime.Harness,
	}
	if binding.Suite, err = digest.Of(suite); err != nil {
		return "", err
	}
	if binding.Candidate == binding.Baseline && binding.Suite == tool.Suite && tool.Release.Restores == 0 {
		return tool.Release.Decision, nil // this very thing is what is released
	}
	latest, holder, err := s.holder(ctx, binding)
	if err != nil || holder != "" {
		return holder, err
	}

	evaluation, err := decision.Start(id, binding, len(suite), permit.Caller.Subject, tx.Now)
	if err := cmp.Or(err, s.takePlace(ctx, tx, permit.In, id)); err != nil {
		return "", err
	}
	evaluation.Function, evaluation.ReplacesCases = candidate.Function, request.ReplaceCases
	job := evaluations.New(permit.In, id, evaluation)
	job.Due = tx.Now
	job.Put(tx)
	latest.Value = id
	latest.Put(tx)
	permit.Audit(tx, tool.Name, map[string]string{
		"evaluation": id, "candidate": string(candidate.Digest), "suite": string(binding.Suite), "cases": strconv.Itoa(len(suite)),
	})
	return id, suites.Keep(ctx, s.store, tx, permit.In, suiteID(tool.Name, binding.Suite), suite)
}

// holder returns a binding's row, and the evaluation, if any, that holds the binding.
func (s *Service) holder(ctx context.Context, binding contracts.Binding) (latest storage.Row[string], id string, err error) {
	sum, err := digest.Of(binding)
	if err == nil {
		latest, err = bindings.Get(ctx, s.store, binding.Namespace, sum.Hex())
	}
	if err != nil || !latest.Exists() {
		return latest, "", err
	}
	earlier, err := evaluations.Find(ctx, s.store, binding.Namespace, latest.Value)
	if err == nil && decision.Holds(earlier.Value) {
		id = latest.Value
	}
	return latest, id, err
}

// extendSuite refuses a new case that the candidate cannot take, which is a
// slip in the file. A held case that it cannot take is a regression, and fails.
func (s *Service) extendSuite(ctx context.Context, tool contracts.Tool, candidate contracts.Artifact, request contracts.EvaluationRequest) (decision.Suite, error) {
	if request.ReplaceCases {
		tool.Suite = ""
	}
	held, errHeld := s.suite(ctx, candidate.Namespace, tool.Name, tool.Suite)
	profile, errProfile := s.registry.Fleet.Spec(ctx, candidate.Profile)
	check, errCheck := artifact.InputCheck(candidate.Manifest, profile.Limits)
	if err := cmp.Or(errHeld, errProfile, errCheck); err != nil {
		return nil, err
	}
	return decision.Extend(held, request.Cases, func(c contracts.Case) error { return check(c.Input) })
}
