package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/comparison"
)

type casesRequest struct {
	Named
	Paged
	Failing bool   `query:"failing" doc:"Only the cases that the candidate did not pass."`
	Kind    string `query:"kind" enum:"failing,new,won,lost" doc:"Only the cases of this kind."`
}

func (r casesRequest) kind() contracts.CaseKind {
	if r.Failing {
		return contracts.CasesFailing
	}
	return contracts.CaseKind(r.Kind)
}

type comparisonCall struct {
	Named
	Call   string `path:"call" doc:"The call's ID."`
	WaitMS int64  `query:"wait_ms" minimum:"0" default:"30000"`
}

func (s *server) evaluationRoutes() {
	const path = inScope + "/evaluations/{id}"
	handleBody(
		s,
		route{"PUT " + path, "evaluate", "Evaluate a candidate, or get the evaluation that already covers it"},
		accept(suiteBody, "evaluation.start", contracts.CanEvaluate),
		func(ctx context.Context, caller contracts.Principal, r *Named, body contracts.EvaluationRequest) (contracts.Evaluation, error) {
			return s.Evaluations.Evaluate(ctx, caller, r.Scope, r.ID, body)
		},
	)
	handleBody(
		s,
		route{
			"PUT " + inScope + "/dry-runs/{id}",
			"dry-run",
			"Run a source on its visible cases, never live and towards no decision; repeat it while it is running",
		},
		accept(suiteBody, "tool.dry_run", contracts.CanDevelop),
		func(ctx context.Context, caller contracts.Principal, r *Named, body contracts.EvaluationRequest) (contracts.DryRun, error) {
			return s.DryRuns.Run(ctx, caller, r.Scope, r.ID, body)
		},
	)
	handle(s, route{"GET " + path, "get-evaluation", "Read an evaluation's progress or decision"},
		func(ctx context.Context, caller contracts.Principal, r *waitRequest) (contracts.Evaluation, error) {
			return s.Evaluations.Get(ctx, caller, r.Scope, r.ID, milliseconds(r.WaitMS))
		})
	handle(
		s,
		route{
			"GET " + inScope + "/tools/{tool}/evaluations",
			"list-evaluations",
			"List a tool's evaluations, newest first",
		},
		func(ctx context.Context, caller contracts.Principal, r *toolList) (contracts.Page[contracts.Evaluation], error) {
			return s.Evaluations.List(ctx, caller, r.Scope, r.Tool, r.page())
		},
	)
	handle(s, route{"POST " + path + "/cancel", "cancel-evaluation", "End an evaluation as cancelled"},
		func(ctx context.Context, caller contracts.Principal, r *Named) (contracts.Evaluation, error) {
			return s.Evaluations.Cancel(ctx, caller, r.Scope, r.ID)
		})
	handle(
		s,
		route{"GET " + path + "/cases", "list-cases", "Explain a decision case by case"},
		func(ctx context.Context, caller contracts.Principal, r *casesRequest) (contracts.Page[contracts.CaseReport], error) {
			return s.Evaluations.Cases(ctx, caller, r.Scope, r.ID, r.kind(), r.page())
		},
	)
	handle(s, route{"GET " + path + "/export", "export-decision", "Read a decision with all its evidence"},
		func(ctx context.Context, caller contracts.Principal, r *Named) (contracts.Export, error) {
			return s.Exports.Export(ctx, caller, r.Scope, r.ID)
		})
	handleBody(
		s,
		route{
			"PUT " + path + "/trials/{call}",
			"call-for-comparison",
			"Call one side of a comparison, at most once for this ID",
		},
		accept(callBody, "evaluation.trial", contracts.CanEvaluate),
		func(ctx context.Context, caller contracts.Principal, r *comparisonCall, body contracts.OutsideCallRequest) (contracts.Receipt, error) {
			call := comparison.Call{
				Evaluation:         r.ID,
				ID:                 r.Call,
				OutsideCallRequest: body,
				Wait:               milliseconds(r.WaitMS),
			}
			return s.Comparisons.Call(ctx, caller, r.Scope, call)
		},
	)
	handleBody(
		s,
		route{"PUT " + path + "/report", "report-comparison", "Report a comparison's outcomes, once"},
		accept(suiteBody, "evaluation.report", contracts.CanEvaluate),
		func(ctx context.Context, caller contracts.Principal, r *Named, body contracts.Outcomes) (contracts.Evaluation, error) {
			return s.Comparisons.Report(ctx, caller, r.Scope, r.ID, body)
		},
	)
}
