package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

func (s *server) caseRoutes() {
	handleBody(
		s,
		route{
			"POST " + inScope + "/tools/{tool}/cases",
			"add-case",
			"Add a call's input to the cases that a tool holds",
		},
		accept(callBody, "case.add", contracts.CanPublish),
		func(
			ctx context.Context, caller contracts.Principal, r *OfTool, body contracts.AddCaseRequest,
		) (contracts.AddedCase, error) {
			return s.Cases.Add(ctx, caller, r.Scope, r.Tool, body)
		},
	)
}
