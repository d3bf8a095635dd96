package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

type failuresRequest struct {
	OfTool
	Release int `query:"release" minimum:"1" doc:"The current release by default."`
}

func (s *server) failureRoutes() {
	const path = inScope + "/tools/{tool}/failures"
	handle(s, route{"GET " + path, "get-failures", "Read the failure groups of a release and its canaries"},
		func(ctx context.Context, caller contracts.Principal, r *failuresRequest) (contracts.ReleaseFailures, error) {
			return s.Failures.OfRelease(ctx, caller, r.Scope, r.Tool, r.Release)
		})
	handle(s, route{"GET " + path + "/{id}", "get-failure-group", "Read a failure group"},
		func(ctx context.Context, caller contracts.Principal, r *toolItem) (contracts.FailureGroup, error) {
			return s.Failures.Get(ctx, caller, r.Scope, r.Tool, r.ID)
		})
	listInScope(
		s, route{"GET " + inScope + "/failures", "list-failure-groups", "List all tools' failure groups, newest first"},
		s.Failures.Newest,
	)
}
