package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

func (s *server) approvalRoutes() {
	type evaluations = contracts.Page[contracts.Evaluation]
	handle(
		s,
		route{"GET " + inScope + "/waiting", "list-waiting", "List the revisions that await review, newest first"},
		func(ctx context.Context, caller contracts.Principal, r *scopeList) (evaluations, error) {
			return s.Approvals.Waiting(ctx, caller, r.Scope, "", r.page())
		},
	)
	handle(
		s,
		route{
			"GET " + inScope + "/tools/{tool}/waiting",
			"list-tool-waiting",
			"List a tool's revisions that await review",
		},
		func(ctx context.Context, caller contracts.Principal, r *toolList) (evaluations, error) {
			return s.Approvals.Waiting(ctx, caller, r.Scope, r.Tool, r.page())
		},
	)
	handleBody(
		s,
		route{"POST " + inScope + "/evaluations/{id}/decline", "decline", "Refuse an accepted revision, with a reason"},
		accept(smallBody, "evaluation.decline", contracts.CanPublish),
		func(ctx context.Context, caller contracts.Principal, r *Named, body contracts.DeclineRequest) (contracts.Evaluation, error) {
			return s.Approvals.Decline(ctx, caller, r.Scope, r.ID, body)
		},
	)
}
