package httpapi

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

// OfTool holds the parameters of a route under a tool.
type OfTool struct {
	Scoped
	Tool string `path:"tool"`
}

type toolsRequest struct {
	Scoped
	Paged
	State contracts.ToolState `query:"state" enum:"active,draft,archived" default:"active"`
}

type toolList struct {
	OfTool
	Paged
}

type artifactRequest struct {
	OfTool
	Artifact string `path:"artifact" doc:"A digest, or its first 8 or more digits."`
}

type releaseRequest struct {
	OfTool
	Number int `path:"number"`
}

type toolItem struct {
	OfTool
	ID string `path:"id"`
}

func (s *server) toolRoutes() {
	const path = inScope + "/tools/{tool}"
	list(s, route{"GET /v1/scopes", "list-scopes", "List the scopes that the key reaches"}, s.Directory.Scopes)
	handle(s, route{"GET " + inScope + "/tools", "list-tools", "List the tools"},
		func(ctx context.Context, caller contracts.Principal, r *toolsRequest) (contracts.Page[contracts.Tool], error) {
			return s.Registry.Tools(ctx, caller, r.Scope, r.State, r.page())
		})
	handle(s, route{"GET " + path, "get-tool", "Read a tool"},
		func(ctx context.Context, caller contracts.Principal, r *OfTool) (contracts.Tool, error) {
			return s.Registry.Tool(ctx, caller, r.Scope, r.Tool)
		})
	handleBody(
		s,
		route{"POST " + path + "/artifacts", "push", "Store a revision; the same content gives the same artifact"},
		accept(pushBody, "tool.push", contracts.CanDevelop),
		func(ctx context.Context, caller contracts.Principal, r *OfTool, body contracts.PushRequest) (contracts.Artifact, error) {
			return s.Registry.Push(ctx, caller, r.Scope, r.Tool, body)
		},
	)
	handleBody(
		s,
		route{"POST " + path + "/inspections", "inspect", "List the tools that a source defines, and store nothing"},
		accept(pushBody, "tool.inspect", contracts.CanDevelop),
		func(ctx context.Context, caller contracts.Principal, r *OfTool, body contracts.PushRequest) (contracts.SourceTools, error) {
			return s.Registry.Inspect(ctx, caller, r.Scope, r.Tool, body)
		},
	)
	handle(s, route{"GET " + path + "/artifacts", "list-artifacts", "List a tool's revisions, newest first"},
		func(ctx context.Context, caller contracts.Principal, r *toolList) (contracts.Page[contracts.Artifact], error) {
			return s.Registry.Artifacts(ctx, caller, r.Scope, r.Tool, r.page())
		})
	handle(s, route{"GET " + path + "/artifacts/{artifact}", "get-artifact", "Read a revision"},
		func(ctx context.Context, caller contracts.Principal, r *artifactRequest) (contracts.Artifact, error) {
			return s.Registry.Artifact(ctx, caller, r.Scope, r.Tool, r.Artifact)
		})
	handle(s, route{"GET " + path + "/artifacts/{artifact}/options", "get-options", "Read what flags gave a revision"},
		func(ctx context.Context, caller contracts.Principal, r *artifactRequest) (contracts.RevisionOptions, error) {
			return s.Registry.Options(ctx, caller, r.Scope, r.Tool, r.Artifact)
		})
	handle(s, route{"POST " + path + "/archive", "archive", "Hide a tool, and refuse its calls"},
		func(ctx context.Context, caller contracts.Principal, r *OfTool) (contracts.ArchiveResult, error) {
			return s.Releases.Archive(ctx, caller, r.Scope, r.Tool)
		})
	handle(s, route{"POST " + path + "/unarchive", "unarchive", "Bring an archived tool back"},
		func(ctx context.Context, caller contracts.Principal, r *OfTool) (contracts.ArchiveResult, error) {
			return s.Releases.Unarchive(ctx, caller, r.Scope, r.Tool)
		})
	handle(s, route{"GET " + path + "/releases", "list-releases", "List a tool's releases, newest first"},
		func(ctx context.Context, caller contracts.Principal, r *toolList) (contracts.Page[contracts.Release], error) {
			return s.Registry.Releases(ctx, caller, r.Scope, r.Tool, r.page())
		})
	handle(s, route{"GET " + path + "/releases/{number}", "get-release", "Read a release"},
		func(ctx context.Context, caller contracts.Principal, r *releaseRequest) (contracts.Release, error) {
			return s.Registry.Release(ctx, caller, r.Scope, r.Tool, r.Number)
		})
	handleBody(
		s,
		route{"POST " + path + "/releases", "publish", "Release the candidate of an accepted decision"},
		accept(smallBody, "tool.publish", contracts.CanPublish),
		func(ctx context.Context, caller contracts.Principal, r *OfTool, body contracts.PublishRequest) (contracts.Release, error) {
			return s.Releases.Publish(ctx, caller, r.Scope, r.Tool, body)
		},
	)
	handleBody(
		s,
		route{"PUT " + path + "/rollbacks/{id}", "rollback", "Return to an earlier release, once for this ID"},
		accept(smallBody, "tool.rollback", contracts.CanPublish),
		func(ctx context.Context, caller contracts.Principal, r *toolItem, body contracts.RollbackRequest) (contracts.Release, error) {
			return s.Releases.Rollback(ctx, caller, r.Scope, r.Tool, r.ID, body)
		},
	)
	handleBody(
		s,
		route{"POST " + path + "/revocations", "revoke", "Withdraw an artifact for good"},
		accept(smallBody, "tool.revoke", contracts.CanPublish),
		func(ctx context.Context, caller contracts.Principal, r *OfTool, body contracts.RevokeRequest) (contracts.RevokeResult, error) {
			return s.Releases.Revoke(ctx, caller, r.Scope, r.Tool, body)
		},
	)
	handleBody(
		s,
		route{
			"PUT " + path + "/signals/{id}",
			"signal",
			"Revoke an artifact as unsafe and fall back, once for this ID",
		},
		accept(smallBody, "tool.signal", contracts.CanSafety),
		func(ctx context.Context, caller contracts.Principal, r *toolItem, body contracts.SignalRequest) (contracts.Signal, error) {
			return s.Releases.Signal(ctx, caller, r.Scope, r.Tool, r.ID, body)
		},
	)
	handle(s, route{"GET " + path + "/reviews", "list-reviews", "List the reviews of a tool's releases, newest first"},
		func(ctx context.Context, caller contracts.Principal, r *toolList) (contracts.Page[contracts.Review], error) {
			return s.Reviews.List(ctx, caller, r.Scope, r.Tool, r.page())
		})
}
