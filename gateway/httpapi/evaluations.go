package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

type casesRequest struct {
	Named
	Paged
	Failing bool `query:"failing" doc:"Only the cases that the candidate did not pass."`
}

type trialRequest struct {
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
			return s.Publication.Evaluate(ctx, caller, r.Scope, r.ID, body)
		},
	)
	handle(s, route{"GET " + path, "get-evaluation", "Read an evaluation's progress or decision"},
		func(ctx context.Context, caller contracts.Principal, r *waitRequest) (contracts.Evaluation, error) {
			return s.Publication.Evaluation(ctx, caller, r.Scope, r.ID, milliseconds(r.WaitMS))
		})
	handle(
		s,
		route{
			"GET " + inScope + "/tools/{tool}/evaluations",
			"list-evaluations",
			"List a tool's evaluations, newest first",
		},
		func(ctx context.Context, caller contracts.Principal, r *toolList) (contracts.Page[contracts.Evaluation], error) {
			return s.Publication.Evaluations(ctx, caller, r.Scope, r.Tool, r.page())
		},
	)
	handle(s, route{"POST " + path + "/cancel", "cancel-evaluation", "End an evaluation as cancelled"},
		func(ctx context.Context, caller contracts.Principal, r *Named) (contracts.Evaluation, error) {
			return s.Publication.CancelEvaluation(ctx, caller, r.Scope, r.ID)
		})
	handle(
		s,
		route{"GET " + path + "/cases", "list-cases", "Explain a decision case by case"},
		func(ctx context.Context, caller contracts.Principal, r *casesRequest) (contracts.Page[contracts.CaseReport], error) {
			return s.Publication.Cases(ctx, caller, r.Scope, r.ID, r.Failing, r.page())
		},
	)
	handle(s, route{"GET " + path + "/export", "export-decision", "Read a decision with all its evidence"},
		func(ctx context.Context, caller contracts.Principal, r *Named) (contracts.Export, error) {
			return s.Publication.Export(ctx, caller, r.Scope, r.ID)
		})
	handleBody(
		s,
		route{
			"PUT " + path + "/trials/{call}",
			"call-for-comparison",
			"Call one side of a comparison, at most once for this ID",
		},
		accept(callBody, "evaluation.trial", contracts.CanEvaluate),
		func(ctx context.Context, caller contracts.Principal, r *trialRequest, body contracts.TrialRequest) (contracts.Receipt, error) {
			return s.Publication.Trial(ctx, caller, r.Scope, r.ID, r.Call, body, milliseconds(r.WaitMS))
		},
	)
	handleBody(
		s,
		route{"PUT " + path + "/report", "report-comparison", "Report a comparison's outcomes, once"},
		accept(suiteBody, "evaluation.report", contracts.CanEvaluate),
		func(ctx context.Context, caller contracts.Principal, r *Named, body contracts.Outcomes) (contracts.Evaluation, error) {
			return s.Publication.Report(ctx, caller, r.Scope, r.ID, body)
		},
	)
}
