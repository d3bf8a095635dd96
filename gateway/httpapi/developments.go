package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

type developmentRequest struct {
	Named
	After  int   `query:"after" minimum:"0" doc:"Stop waiting once it is past this revision."`
	WaitMS int64 `query:"wait_ms" minimum:"0" doc:"How long to wait for it to end."`
}

type developmentList struct {
	Scoped
	Paged
	Tool string `query:"tool"`
}

type attemptRequest struct {
	Named
	Number int `path:"number"`
}

type workerReport struct {
	Named
	Report string `path:"report" doc:"The report's ID."`
}

func (s *server) developmentRoutes() {
	const path = inScope + "/developments/{id}"
	handleBody(
		s,
		route{"PUT " + path, "develop", "Ask for a tool or a repair, once for this ID"},
		accept(suiteBody, "development.request", contracts.CanDevelop),
		func(ctx context.Context, caller contracts.Principal, r *Named, body contracts.DevelopmentRequest) (contracts.Development, error) {
			return s.Developments.Develop(ctx, caller, r.Scope, r.ID, body)
		},
	)
	handle(s, route{"GET " + path, "get-development", "Read a development's receipt"},
		func(ctx context.Context, caller contracts.Principal, r *developmentRequest) (contracts.Development, error) {
			return s.Developments.Get(ctx, caller, r.Scope, r.ID, r.After, milliseconds(r.WaitMS))
		})
	handle(
		s,
		route{
			"GET " + inScope + "/developments",
			"list-developments",
			"List the developments of the scope, or of one tool, newest first",
		},
		func(ctx context.Context, caller contracts.Principal, r *developmentList) (contracts.Page[contracts.Development], error) {
			return s.Developments.List(ctx, caller, r.Scope, r.Tool, r.page())
		},
	)
	handle(s, route{"GET " + path + "/brief", "get-brief", "Read what a development's worker is given"},
		func(ctx context.Context, caller contracts.Principal, r *Named) (contracts.Brief, error) {
			return s.Developments.Brief(ctx, caller, r.Scope, r.ID)
		})
	handle(s, route{"GET " + path + "/attempts/{number}", "get-attempt", "Read an attempt's source and test results"},
		func(ctx context.Context, caller contracts.Principal, r *attemptRequest) (contracts.AttemptDetail, error) {
			return s.Developments.Attempt(ctx, caller, r.Scope, r.ID, r.Number)
		})
	handle(s, route{"POST " + path + "/cancel", "cancel-development", "Ask that a development stop"},
		func(ctx context.Context, caller contracts.Principal, r *Named) (contracts.Development, error) {
			return s.Developments.Cancel(ctx, caller, r.Scope, r.ID)
		})
	handleBody(
		s,
		route{
			"POST " + path + "/resolve",
			"resolve-development",
			"Close a development whose usage or cancel is unknown",
		},
		accept(smallBody, "development.resolve", contracts.CanResolve),
		func(ctx context.Context, caller contracts.Principal, r *Named, body contracts.ResolveRequest) (contracts.Development, error) {
			return s.Developments.Resolve(ctx, caller, r.Scope, r.ID, body)
		},
	)

	handleBody(
		s,
		route{"PUT /v1/claims/{name}", "claim-development", "Lease a waiting development, once for this ID"},
		accept(smallBody, "development.claim", contracts.CanReport),
		func(ctx context.Context, caller contracts.Principal, r *adminItem, body contracts.ClaimRequest) (contracts.Claim, error) {
			return s.Developments.Claim(ctx, caller, r.Name, body)
		},
	)
	handleBody(
		s,
		route{"POST " + path + "/renew", "renew-lease", "Start a lease's term again"},
		accept(smallBody, "development.renew", contracts.CanReport),
		func(ctx context.Context, caller contracts.Principal, r *Named, body contracts.RenewalRequest) (contracts.Development, error) {
			return s.Developments.Renew(ctx, caller, r.Scope, r.ID, body)
		},
	)
	handleBody(
		s,
		route{"PUT " + path + "/reports/{report}", "report-development", "Report a step, once for this ID"},
		accept(pushBody, "development.report", contracts.CanReport),
		func(ctx context.Context, caller contracts.Principal, r *workerReport, body contracts.WorkerReport) (contracts.Development, error) {
			return s.Developments.Report(ctx, caller, r.Scope, r.ID, r.Report, body)
		},
	)
}
