package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

func (s *server) brokenRoutes() {
	listInScope(
		s,
		route{"GET " + inScope + "/broken-tools", "list-broken-tools", "List the tools whose release is broken"},
		s.Broken.List,
	)
	handle(
		s,
		route{
			"GET " + inScope + "/tools/{tool}/broken",
			"get-broken",
			"Say why a tool is broken, in a list of one or none",
		},
		func(ctx context.Context, caller contracts.Principal, r *OfTool) (contracts.Page[contracts.BrokenTool], error) {
			return s.Broken.OfTool(ctx, caller, r.Scope, r.Tool)
		},
	)
}
