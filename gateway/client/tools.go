package client

import (
	"context"
	"iter"
	"net/url"
	"strconv"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

// Push stores a revision of a tool.
func (c *Client) Push(ctx context.Context, tool string, request contracts.PushRequest) (contracts.Artifact, error) {
	return post[contracts.Artifact](ctx, c, c.scoped("tools", tool, "artifacts"), request)
}

// Inspect lists the tools that a source defines. It loads the source as a push to tool would, and stores nothing.
func (c *Client) Inspect(
	ctx context.Context, tool string, request contracts.PushRequest,
) (contracts.SourceTools, error) {
	return post[contracts.SourceTools](ctx, c, c.scoped("tools", tool, "inspections"), request)
}

// Publish releases the candidate of an accepted decision, and waits for its replay if it needs one.
// A refusal with contracts.AnswersChanged has that replay.
func (c *Client) Publish(
	ctx context.Context, tool string, request contracts.PublishRequest,
) (contracts.Release, error) {
	return postPastReplay[contracts.Release](ctx, c, c.scoped("tools", tool, "releases"), request)
}

// Rollback returns a tool to an earlier release, once for this id. While its
// artifact is being moved off a retired profile, the refusal is contracts.StillOpen: repeat it.
func (c *Client) Rollback(
	ctx context.Context, tool, id string, request contracts.RollbackRequest,
) (contracts.Release, error) {
	return put[contracts.Release](ctx, c, c.scoped("tools", tool, "rollbacks", id), request)
}

// Revoke withdraws an artifact for good, and names the released tools that pin it.
func (c *Client) Revoke(
	ctx context.Context, tool string, request contracts.RevokeRequest,
) (contracts.RevokeResult, error) {
	return post[contracts.RevokeResult](ctx, c, c.scoped("tools", tool, "revocations"), request)
}

// Signal revokes an artifact as unsafe, once for this id. If it is current, the tool falls back.
func (c *Client) Signal(
	ctx context.Context, tool, id string, request contracts.SignalRequest,
) (contracts.Signal, error) {
	return put[contracts.Signal](ctx, c, c.scoped("tools", tool, "signals", id), request)
}

// Archive hides a tool, and has its new calls refused as contracts.ToolArchived, until Unarchive.
func (c *Client) Archive(ctx context.Context, tool string) (contracts.ArchiveResult, error) {
	return post[contracts.ArchiveResult](ctx, c, c.scoped("tools", tool, "archive"), nil)
}

// Unarchive brings a tool back. If it missed a runtime move, the server waits up to 20 seconds for it to catch up.
func (c *Client) Unarchive(ctx context.Context, tool string) (contracts.ArchiveResult, error) {
	return post[contracts.ArchiveResult](ctx, c, c.scoped("tools", tool, "unarchive"), nil)
}

// Scopes lists the scopes that exist and that the key reaches.
func (c *Client) Scopes(ctx context.Context) iter.Seq2[contracts.Scope, error] {
	return list[contracts.Scope](ctx, c, path("scopes"), nil)
}

// Reviews lists the reviews of a tool's releases, newest first.
func (c *Client) Reviews(ctx context.Context, tool string) iter.Seq2[contracts.Review, error] {
	return list[contracts.Review](ctx, c, c.scoped("tools", tool, "reviews"), nil)
}

// Tools lists the scope's tools by name, without the drafts and the archived ones.
func (c *Client) Tools(ctx context.Context) iter.Seq2[contracts.Tool, error] {
	return list[contracts.Tool](ctx, c, c.scoped("tools"), nil)
}

// ToolsIn is Tools for the tools in any one state.
func (c *Client) ToolsIn(ctx context.Context, state contracts.ToolState) iter.Seq2[contracts.Tool, error] {
	return list[contracts.Tool](ctx, c, c.scoped("tools"), url.Values{"state": {string(state)}})
}

// Tool reads a tool.
func (c *Client) Tool(ctx context.Context, name string) (contracts.Tool, error) {
	return get[contracts.Tool](ctx, c, c.scoped("tools", name))
}

// Artifacts lists a tool's revisions, newest first.
func (c *Client) Artifacts(ctx context.Context, tool string) iter.Seq2[contracts.Artifact, error] {
	return list[contracts.Artifact](ctx, c, c.scoped("tools", tool, "artifacts"), nil)
}

// Artifact reads a revision, given its digest or the first 8 or more digits of that.
func (c *Client) Artifact(ctx context.Context, tool, reference string) (contracts.Artifact, error) {
	return get[contracts.Artifact](ctx, c, c.scoped("tools", tool, "artifacts", reference))
}

// Options reads what a revision was given beside its source.
func (c *Client) Options(ctx context.Context, tool, reference string) (contracts.RevisionOptions, error) {
	return get[contracts.RevisionOptions](ctx, c, c.scoped("tools", tool, "artifacts", reference, "options"))
}

// Releases lists a tool's history, newest first.
func (c *Client) Releases(ctx context.Context, tool string) iter.Seq2[contracts.Release, error] {
	return list[contracts.Release](ctx, c, c.scoped("tools", tool, "releases"), nil)
}

// Release reads one entry of a tool's history.
func (c *Client) Release(ctx context.Context, tool string, number int) (contracts.Release, error) {
	return get[contracts.Release](ctx, c, c.scoped("tools", tool, "releases", strconv.Itoa(number)))
}

// Grant adds to a tool's permissions, or withdraws some. The tool need not exist yet.
func (c *Client) Grant(ctx context.Context, tool string, request contracts.GrantRequest) (contracts.Tool, error) {
	return post[contracts.Tool](ctx, c, c.scoped("tools", tool, "grants"), request)
}

// Search returns up to limit released tools, at most 100, best first. With no words, they come by name.
func (c *Client) Search(ctx context.Context, words string, limit int) (contracts.SearchResult, error) {
	return c.SearchWith(ctx, contracts.SearchRequest{Words: words, Limit: limit})
}

// SearchWith is Search that can also ask for tools by name, and for their input schemas.
func (c *Client) SearchWith(ctx context.Context, request contracts.SearchRequest) (contracts.SearchResult, error) {
	query := url.Values{"q": {request.Words}}
	if request.Limit != 0 {
		query.Set("limit", strconv.Itoa(request.Limit))
	}
	if len(request.Tools) > 0 {
		query.Set("tool", strings.Join(request.Tools, ","))
	}
	if request.Schemas {
		query.Set("schemas", "true")
	}
	return get[contracts.SearchResult](ctx, c, c.scoped("search")+"?"+query.Encode())
}
