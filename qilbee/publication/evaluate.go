package publication

import (
	"cmp"
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
)

// Evaluate starts an evaluation under the caller's ID. If the same comparison is
// running or was decided, it returns that evaluation instead, with its own ID (R1).
func (s *Service) Evaluate(
	ctx context.Context, caller contracts.Principal, scope, id string, request contracts.EvaluationRequest,
) (contracts.Evaluation, error) {
	var none contracts.Evaluation
	permit, err := s.gate.InScope(ctx, caller, scope, "evaluation.start", contracts.CanEvaluate)
	// Whoever could add a hidden case could use the refusal of a changed one to test guesses.
	if err == nil && (request.ReplaceCases || hasHidden(request.Cases)) {
		if permit.Action = "evaluation.hidden_cases"; request.ReplaceCases {
			permit.Action = "evaluation.replace_cases"
		}
		err = s.gate.Require(ctx, permit, contracts.CanPolicyAdmin)
	}
	if err != nil {
		return none, err
	}
	if err := checkRequest(request); err != nil {
		return none, err
	}

	var push *registry.Push
	var asked storage.Row[access.Answered[string]]
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) (err error) {
		if asked, err = access.Recall(ctx, s.store, evaluationRequests, permit, id, request); err != nil ||
			asked.Exists() {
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
		asked.Value.Answer, err = opening{s, tx, permit, request, tool, candidate, push}.start(ctx, id)
		asked.Put(tx)
		return err
	})
	if err != nil {
		return none, err
	}
	s.nudge()
	row, err := evaluations.Find(ctx, s.store, permit.In, asked.Value.Answer)
	if push != nil {
		row.Value.Inherited = push.Inherited()
	}
	return shown(row.Value, caller), err
}

// checkRequest goes before the request is digested or its source is run.
func checkRequest(request contracts.EvaluationRequest) error {
	if request.Push != nil && request.Artifact != "" {
		return contracts.InvalidRequest.Errorf(`give "push" or "artifact", not both`)
	}
	comparison := cmp.Or(request.Comparison, new(contracts.Comparison))
	return cmp.Or(decision.CheckSize(request.Cases), decision.CheckTaskCount(len(comparison.Tasks)))
}

// candidate finds or stages the artifact to evaluate, and guards its tool.
func (s *Service) candidate(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, request contracts.EvaluationRequest,
	push *registry.Push,
) (contracts.Tool, contracts.Artifact, error) {
	if push != nil {
		return push.StageForEvaluation(ctx, tx)
	}
	tool, err := s.catalog.Tool(ctx, in, request.Tool)
	if err != nil {
		return tool.Value, contracts.Artifact{}, err
	}
	reference := cmp.Or(request.Artifact, string(tool.Value.Latest), string(release.Baseline(tool.Value)))
	if reference == "" {
		return tool.Value, contracts.Artifact{}, contracts.NotFound.Errorf(
			"%s has no revision: push one, or name a development's candidate with --artifact", request.Tool,
		)
	}
	candidate, err := s.catalog.Artifact(ctx, in, request.Tool, reference)
	if err != nil {
		return tool.Value, candidate, err
	}
	if restated := release.NoteEvaluation(&tool.Value, candidate); restated {
		tool.Put(tx)
	} else {
		tool.Guard(tx)
	}
	return tool.Value, candidate, nil
}
