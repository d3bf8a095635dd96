package httpapi

import (
	"context"
	"encoding/json"

	"github.com/qilbee-tools/platform/contracts"
)

// Learning is the learning runtime, as far as it is served. It is an interface so
// that a host without one does not link it. Nothing here enrolls a cohort or returns a journal.
type Learning interface {
	Status(ctx context.Context, caller contracts.Principal, scope string) (contracts.LearningStatus, error)
	Jobs(
		ctx context.Context, caller contracts.Principal, scope string, hotOnly bool, page contracts.PageRequest,
	) (contracts.Page[contracts.LearningJob], error)
	Report(ctx context.Context, caller contracts.Principal, scope, job string) (contracts.LearningReport, error)
	Reviews(
		ctx context.Context, caller contracts.Principal, scope string, page contracts.PageRequest,
	) (contracts.Page[contracts.LearningReview], error)
	Procedure(
		ctx context.Context, caller contracts.Principal, scope, name, reference string,
	) (contracts.Procedure, error)
	Submit(
		ctx context.Context, caller contracts.Principal, scope, job string, journal json.RawMessage,
	) (contracts.LearningReceipt, error)
}

type jobList struct {
	Scoped
	Paged
	Hot bool `query:"hot" doc:"Only the jobs that are not archived."`
}

// OfJob holds the parameters of a route about a job. Its ID is the plan source's, and may hold any character.
type OfJob struct {
	Scoped
	Job string `query:"job" required:"true"`
}

type journalRequestBody struct {
	Journal json.RawMessage `json:"journal"`
}

type procedureRequest struct {
	OfTool
	Artifact string `query:"artifact" doc:"By default the recommended revision, else the last pushed."`
}

func (s *server) learningRoutes() {
	const path = inScope + "/runtime"
	handle(
		s,
		route{"GET " + path + "/status", "get-runtime-status", "Say whether the scope is learning, and if not, why"},
		func(ctx context.Context, caller contracts.Principal, r *Scoped) (contracts.RuntimeStatus, error) {
			status, err := s.Learning.Status(ctx, caller, r.Scope)
			return contracts.RuntimeStatus{Learning: status}, err
		},
	)
	handle(
		s,
		route{"GET " + path + "/jobs", "list-learning-jobs", "List the learning jobs, oldest first, up to 32 a page"},
		func(ctx context.Context, caller contracts.Principal, r *jobList) (contracts.Page[contracts.LearningJob], error) {
			return s.Learning.Jobs(ctx, caller, r.Scope, r.Hot, r.page())
		},
	)
	handle(
		s,
		route{"GET " + path + "/report", "get-learning-report", "Read a learning job, with its attempts and receipts"},
		func(ctx context.Context, caller contracts.Principal, r *OfJob) (contracts.LearningReport, error) {
			return s.Learning.Report(ctx, caller, r.Scope, r.Job)
		},
	)
	listInScope(
		s, route{"GET " + path + "/reviews", "list-learning-reviews", "List the review obligations"},
		s.Learning.Reviews,
	)
	handleBody(
		s,
		route{"POST " + path + "/journals", "submit-journal", "Take a late or conflicting journal from the observer"},
		accept(smallBody, "learning.submit", contracts.CanObserve),
		func(ctx context.Context, caller contracts.Principal, r *OfJob, body journalRequestBody) (contracts.LearningReceipt, error) {
			return s.Learning.Submit(ctx, caller, r.Scope, r.Job, body.Journal)
		},
	)
	handle(
		s,
		route{"GET " + inScope + "/procedures/{tool}", "get-procedure", "Read a procedure, with its recommendation"},
		func(ctx context.Context, caller contracts.Principal, r *procedureRequest) (contracts.Procedure, error) {
			return s.Learning.Procedure(ctx, caller, r.Scope, r.Tool, r.Artifact)
		},
	)
}
