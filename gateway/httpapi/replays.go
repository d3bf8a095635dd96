package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

func (s *server) replayRoutes() {
	const path = inScope + "/evaluations/{id}/replay"
	handle(
		s,
		route{"POST " + path, "replay", "Replay recent calls on a decision's candidate, unless that was just done"},
		func(ctx context.Context, caller contracts.Principal, r *Named) (contracts.Replay, error) {
			return s.Replays.Replay(ctx, caller, r.Scope, r.ID)
		},
	)
	handle(s, route{"GET " + path, "get-replay", "Read a decision's latest replay"},
		func(ctx context.Context, caller contracts.Principal, r *Named) (contracts.Replay, error) {
			return s.Replays.Last(ctx, caller, r.Scope, r.ID)
		})
}
