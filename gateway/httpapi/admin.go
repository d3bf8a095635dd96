package httpapi

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

type auditList struct {
	Paged
	Actor   string    `query:"actor" maxLength:"256" doc:"A subject, or a person's name."`
	Action  string    `query:"action" maxLength:"256" doc:"A whole one, such as tool.publish, or its first word."`
	Scope   string    `query:"scope" maxLength:"256"`
	Text    string    `query:"text" maxLength:"256" doc:"A part of the target or of a detail, in any case."`
	Refused bool      `query:"refused" doc:"Only refusals."`
	Before  time.Time `query:"before" doc:"Only entries older than this."`
}

type adminItem struct {
	Name string `path:"name"`
}

type moveItem struct {
	ID string `path:"id"`
}

type moveWait struct {
	ID     string `path:"id"`
	WaitMS int64  `query:"wait_ms" minimum:"0"`
}

type moveList struct {
	ID string `path:"id"`
	Paged
}

func (s *server) accessRoutes() {
	handle(s, route{"GET /v1/me", "get-caller", "Say whose key this is"},
		func(_ context.Context, caller contracts.Principal, _ *struct{}) (contracts.Principal, error) {
			return caller, nil
		})
	handleBody(
		s,
		route{"PUT /v1/keys/{name}", "create-key", "Issue a key in the caller's tenant"},
		accept(smallBody, "key.create", contracts.CanTenantAdmin),
		func(ctx context.Context, caller contracts.Principal, r *adminItem, body contracts.Grant) (contracts.IssuedKey, error) {
			return s.Directory.CreateKey(ctx, caller, r.Name, body)
		},
	)
	handle(s, route{"POST /v1/keys/{name}/revoke", "revoke-key", "End a key for good"},
		func(ctx context.Context, caller contracts.Principal, r *adminItem) (contracts.Key, error) {
			return s.Directory.RevokeKey(ctx, caller, r.Name)
		})
	handleBody(
		s,
		route{"POST /v1/keys/{name}/rotate", "rotate-key", "Replace a key with one that has the same grant"},
		accept(smallBody, "key.rotate", contracts.CanTenantAdmin),
		func(ctx context.Context, caller contracts.Principal, r *adminItem, body contracts.RotateRequest) (contracts.IssuedKey, error) {
			return s.Directory.RotateKey(ctx, caller, r.Name, body)
		},
	)
	handle(s, route{"PUT /v1/tenants/{name}", "create-tenant", "Create a tenant and its first key"},
		func(ctx context.Context, caller contracts.Principal, r *adminItem) (contracts.IssuedKey, error) {
			return s.Directory.CreateTenant(ctx, caller, r.Name)
		})
	list(s, route{"GET /v1/keys", "list-keys", "List the tenant's keys"}, s.Directory.Keys)
	list(s, route{"GET /v1/tenants", "list-tenants", "List the tenants"}, s.Directory.Tenants)
	handle(
		s,
		route{"GET /v1/audit", "list-audit", "List the tenant's audit log, newest first"},
		func(ctx context.Context, caller contracts.Principal, r *auditList) (contracts.Page[contracts.AuditEntry], error) {
			filter := contracts.AuditFilter{
				Actor: r.Actor, Action: r.Action, Scope: r.Scope, Text: r.Text, Refused: r.Refused, Before: r.Before,
			}
			return s.Directory.AuditLog(ctx, caller, filter, r.page())
		},
	)
}

func (s *server) executorRoutes() {
	handleBody(
		s,
		route{"PUT /v1/profiles/{name}", "create-profile", "Create an immutable profile"},
		accept(smallBody, "profile.create", contracts.CanExecutorAdmin),
		func(ctx context.Context, caller contracts.Principal, r *adminItem, body contracts.ProfileRequest) (contracts.Profile, error) {
			return s.Profiles.Create(ctx, caller, r.Name, body)
		},
	)
	handleBody(
		s,
		route{"PUT /v1/executors/{name}", "register-executor", "Probe an executor, and pin its key and runtime"},
		accept(smallBody, "executor.register", contracts.CanExecutorAdmin),
		func(ctx context.Context, caller contracts.Principal, r *adminItem, body contracts.ExecutorRequest) (contracts.ExecutorStatus, error) {
			return s.Executors.Register(ctx, caller, r.Name, body)
		},
	)
	handleBody(
		s,
		route{"PUT /v1/executors/{name}/state", "set-executor-state", "Drain, resume or retire an executor"},
		accept(smallBody, "executor.set_state", contracts.CanExecutorAdmin),
		func(ctx context.Context, caller contracts.Principal, r *adminItem, body contracts.ExecutorStateRequest) (contracts.ExecutorStatus, error) {
			return s.Executors.SetState(ctx, caller, r.Name, body)
		},
	)
	handleBody(
		s,
		route{"PUT /v1/moves/{id}", "start-move", "Retire profiles and start moving their tools, once for this ID"},
		accept(smallBody, "profile.move", contracts.CanExecutorAdmin),
		func(ctx context.Context, caller contracts.Principal, r *moveItem, body contracts.MoveRequest) (contracts.Move, error) {
			return s.Moves.Start(ctx, caller, r.ID, body)
		},
	)
	handle(s, route{"GET /v1/moves/{id}", "get-move", "Read a move's progress"},
		func(ctx context.Context, caller contracts.Principal, r *moveWait) (contracts.Move, error) {
			return s.Moves.Get(ctx, caller, r.ID, milliseconds(r.WaitMS))
		})
	handle(
		s,
		route{"GET /v1/moves/{id}/outcomes", "list-move-outcomes", "List the tools that a move moved or left behind"},
		func(ctx context.Context, caller contracts.Principal, r *moveList) (contracts.Page[contracts.MoveOutcome], error) {
			return s.Moves.Outcomes(ctx, caller, r.ID, r.page())
		},
	)
	list(s, route{"GET /v1/profiles", "list-profiles", "List the profiles"}, s.Profiles.List)
	list(s, route{"GET /v1/executors", "list-executors", "List the executors, with their health"}, s.Executors.List)
}
