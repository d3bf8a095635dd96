package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

const defaultCallWaitMS = 30_000

// Named holds the parameters of a thing that its caller gave an ID.
type Named struct {
	Scoped
	ID string `path:"id"`
}

type callRequest struct {
	Named
	Body contracts.CallRequest
}

type waitRequest struct {
	Named
	WaitMS int64 `query:"wait_ms" minimum:"0" doc:"How long to wait for it to end."`
}

type cancelRequest struct {
	Named
	WaitMS int64 `query:"wait_ms" minimum:"0" default:"5000" doc:"How long to wait for the executor to confirm."`
}

type resolveRequest struct {
	Named
	Body contracts.ResolveRequest
}

func (s *server) invocationRoutes() {
	const path = inScope + "/invocations/{id}"
	handle(s, route{"PUT " + path, "call", "Call a tool, at most once for this ID", callBody},
		func(ctx context.Context, caller contracts.Principal, r *callRequest) (contracts.Receipt, error) {
			wait := int64(defaultCallWaitMS)
			if r.Body.WaitMS != nil {
				wait = *r.Body.WaitMS
			}
			return s.Gateway.Call(ctx, caller, r.Scope, r.ID, r.Body, milliseconds(max(wait, 0)))
		})
	handle(s, route{"GET " + path, "get-receipt", "Read a call's receipt", 0},
		func(ctx context.Context, caller contracts.Principal, r *waitRequest) (contracts.Receipt, error) {
			return s.Gateway.Status(ctx, caller, r.Scope, r.ID, milliseconds(r.WaitMS))
		})
	handle(s, route{"POST " + path + "/cancel", "cancel-call", "Ask that a call stop", 0},
		func(ctx context.Context, caller contracts.Principal, r *cancelRequest) (contracts.Receipt, error) {
			return s.Gateway.Cancel(ctx, caller, r.Scope, r.ID, milliseconds(r.WaitMS))
		})
	handle(s, route{"POST " + path + "/resolve", "resolve-call", "Close a call whose outcome is unknown", 0},
		func(ctx context.Context, caller contracts.Principal, r *resolveRequest) (contracts.Receipt, error) {
			return s.Gateway.Resolve(ctx, caller, r.Scope, r.ID, r.Body)
		})
	listInScope(s, route{"GET " + inScope + "/invocations", "list-open-calls", "List the calls that are not final, oldest first", 0}, s.Gateway.Open)
	listInScope(s, route{"GET " + inScope + "/usage", "list-usage", "List usage totals by tool and caller", 0}, s.Usage.Totals)
}
