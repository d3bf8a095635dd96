package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

type replayRequest struct {
	Named
	NoWait bool `query:"no_wait" doc:"Answer at once, with a replay that may still be running."`
}

func (s *server) replayRoutes() {
	const path = inScope + "/evaluations/{id}/replay"
	handle(
		s,
		route{"POST " + path, "replay", "Replay recent calls on a decision's candidate, unless that was just done"},
		func(ctx context.Context, caller contracts.Principal, r *replayRequest) (contracts.Replay, error) {
			return s.Replays.Replay(ctx, caller, r.Scope, r.ID, r.NoWait)
		},
	)
	handle(s, route{"GET " + path, "get-replay", "Read a decision's latest replay"},
		func(ctx context.Context, caller contracts.Principal, r *Named) (contracts.Replay, error) {
			return s.Replays.Last(ctx, caller, r.Scope, r.ID)
		})
}
