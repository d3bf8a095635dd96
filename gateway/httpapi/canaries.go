package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

func (s *server) canaryRoutes() {
	const path = inScope + "/tools/{tool}/canaries"
	listInScope(s, route{"GET " + inScope + "/canaries", "list-canaries", "List the running canaries"},
		s.Canaries.Running)
	handle(s, route{"GET " + path, "get-canaries", "Read a tool's running canary, and the one that ended last"},
		func(ctx context.Context, caller contracts.Principal, r *OfTool) (contracts.ToolCanaries, error) {
			return s.Canaries.OfTool(ctx, caller, r.Scope, r.Tool)
		})
	handleBody(
		s,
		route{"PUT " + path + "/{id}", "start-canary", "Give an accepted candidate a share of calls, once for this ID"},
		accept(smallBody, "canary.start", contracts.CanPublish),
		func(ctx context.Context, caller contracts.Principal, r *toolItem, body contracts.CanaryRequest) (contracts.CanaryStatus, error) {
			return s.Canaries.Start(ctx, caller, r.Scope, r.Tool, r.ID, body)
		},
	)
	handleBody(
		s,
		route{
			"POST " + path + "/{id}/promote",
			"promote-canary",
			"Publish a canary's decision, if it is still running",
		},
		accept(smallBody, "tool.publish", contracts.CanPublish),
		func(ctx context.Context, caller contracts.Principal, r *toolItem, body contracts.CanaryPromotion) (contracts.Release, error) {
			return s.Canaries.Promote(ctx, caller, r.Scope, r.Tool, r.ID, body)
		},
	)
	handle(s, route{"POST " + path + "/{id}/stop", "stop-canary", "Return a canary's share of calls to the release"},
		func(ctx context.Context, caller contracts.Principal, r *toolItem) (contracts.CanaryStatus, error) {
			return s.Canaries.Stop(ctx, caller, r.Scope, r.Tool, r.ID)
		})
}
