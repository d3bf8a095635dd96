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

type waitRequest struct {
	Named
	WaitMS int64 `query:"wait_ms" minimum:"0" doc:"How long to wait for it to end."`
}

type cancelRequest struct {
	Named
	WaitMS int64 `query:"wait_ms" minimum:"0" default:"5000" doc:"How long to wait for the executor to confirm."`
}

func (s *server) invocationRoutes() {
	const path = inScope + "/invocations/{id}"
	handleBody(
		s,
		route{"PUT " + path, "call", "Call a tool, at most once for this ID"},
		accept(callBody, "call", contracts.CanInvoke, contracts.CanDevelop),
		func(ctx context.Context, caller contracts.Principal, r *Named, body contracts.CallRequest) (contracts.Receipt, error) {
			wait := int64(defaultCallWaitMS)
			if body.WaitMS != nil {
				wait = *body.WaitMS
			}
			return s.Gateway.Call(ctx, caller, r.Scope, r.ID, body, milliseconds(max(wait, 0)))
		},
	)
	handle(s, route{"GET " + path, "get-receipt", "Read a call's receipt"},
		func(ctx context.Context, caller contracts.Principal, r *waitRequest) (contracts.Receipt, error) {
			return s.Gateway.Status(ctx, caller, r.Scope, r.ID, milliseconds(r.WaitMS))
		})
	handle(s, route{"GET " + path + "/input", "get-input", "Read a call's input"},
		func(ctx context.Context, caller contracts.Principal, r *Named) (contracts.CallInput, error) {
			return s.Gateway.Input(ctx, caller, r.Scope, r.ID)
		})
	handle(s, route{"POST " + path + "/cancel", "cancel-call", "Ask that a call stop"},
		func(ctx context.Context, caller contracts.Principal, r *cancelRequest) (contracts.Receipt, error) {
			return s.Gateway.Cancel(ctx, caller, r.Scope, r.ID, milliseconds(r.WaitMS))
		})
	handleBody(
		s,
		route{"POST " + path + "/resolve", "resolve-call", "Close a call whose outcome is unknown"},
		accept(smallBody, "call.resolve", contracts.CanResolve),
		func(ctx context.Context, caller contracts.Principal, r *Named, body contracts.ResolveRequest) (contracts.Receipt, error) {
			return s.Gateway.Resolve(ctx, caller, r.Scope, r.ID, body)
		},
	)
	listInScope(
		s,
		route{"GET " + inScope + "/invocations", "list-open-calls", "List the calls that are not final, oldest first"},
		s.Gateway.Open,
	)
	listInScope(
		s, route{"GET " + inScope + "/usage", "list-usage", "List usage totals by tool and caller"}, s.Usage.Totals,
	)
}
