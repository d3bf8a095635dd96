package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

type suiteRequest struct {
	Scoped
	Digest string `path:"digest"`
}

func (s *server) policyRoutes() {
	const tool = inScope + "/tools/{tool}"
	handleBody(
		s,
		route{"PUT " + tool + "/policy", "set-policy", "Put a policy in force for a tool"},
		accept(smallBody, "policy.set", contracts.CanPolicyAdmin),
		func(ctx context.Context, caller contracts.Principal, r *OfTool, body contracts.PolicySpec) (contracts.PolicyStatus, error) {
			return s.Policies.Set(ctx, caller, r.Scope, r.Tool, body)
		},
	)
	handle(s, route{"GET " + tool + "/policy", "get-policy", "Read a tool's policy and error budget"},
		func(ctx context.Context, caller contracts.Principal, r *OfTool) (contracts.PolicyStatus, error) {
			return s.Policies.Get(ctx, caller, r.Scope, r.Tool)
		})
	handle(s, route{"PUT " + tool + "/renewals/{id}", "renew-budget", "Renew a tool's error budget, once for this ID"},
		func(ctx context.Context, caller contracts.Principal, r *toolItem) (contracts.PolicyStatus, error) {
			return s.Policies.Renew(ctx, caller, r.Scope, r.Tool, r.ID)
		})
	handleBody(
		s,
		route{"PUT " + inScope + "/policy", "set-scope-policy", "Put a policy in force for the tools that have none"},
		accept(smallBody, "policy.set", contracts.CanPolicyAdmin),
		func(ctx context.Context, caller contracts.Principal, r *Scoped, body contracts.PolicySpec) (contracts.PolicyStatus, error) {
			return s.Policies.Set(ctx, caller, r.Scope, "", body)
		},
	)
	handle(s, route{"GET " + inScope + "/policy", "get-scope-policy", "Read the scope's policy"},
		func(ctx context.Context, caller contracts.Principal, r *Scoped) (contracts.PolicyStatus, error) {
			return s.Policies.Get(ctx, caller, r.Scope, "")
		})

	handleBody(
		s,
		route{"POST " + inScope + "/suites", "create-suite", "Store a hidden suite; the same cases give the same one"},
		accept(suiteBody, "suite.create", contracts.CanPolicyAdmin),
		func(ctx context.Context, caller contracts.Principal, r *Scoped, body contracts.SuiteRequest) (contracts.SuiteInfo, error) {
			return s.Suites.CreateHoldout(ctx, caller, r.Scope, body)
		},
	)
	listInScope(s, route{"GET " + inScope + "/suites", "list-suites", "List the holdouts"}, s.Suites.Holdouts)
	handle(s, route{"GET " + inScope + "/suites/{digest}", "get-suite", "Read a hidden suite"},
		func(ctx context.Context, caller contracts.Principal, r *suiteRequest) (contracts.Suite, error) {
			return s.Suites.Hidden(ctx, caller, r.Scope, r.Digest)
		})
	handle(s, route{"GET " + tool + "/cases", "get-tool-cases", "Read the visible cases that a tool holds"},
		func(ctx context.Context, caller contracts.Principal, r *OfTool) (contracts.Suite, error) {
			return s.Suites.Visible(ctx, caller, r.Scope, r.Tool)
		})
}
