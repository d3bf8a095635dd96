package registry

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/meter"
	"github.com/qilbee-tools/platform/qilbee/service/pushoptions"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/storage"
)

// Push stores a revision of a tool, and releases nothing. Pushing content that
// the tool already has returns that artifact.
func (r Registry) Push(
	ctx context.Context, caller contracts.Principal, scope, tool string, request contracts.PushRequest,
) (contracts.Artifact, error) {
	var pushed contracts.Artifact
	push, err := r.Prepare(ctx, caller, scope, tool, request)
	if err != nil {
		return pushed, err
	}
	err = storage.Transact(ctx, r.Gate.Store, func(tx *storage.Tx) (err error) {
		_, pushed, err = push.Stage(ctx, tx)
		return err
	})
	pushed.Inherited, pushed.Notes = push.Inherited(), push.Notes()
	return pushed, err
}

// Push is a revision that has been authorised and described, and not yet stored.
type Push struct {
	Registry
	permit    access.Permit
	tool      string
	origin    Origin
	declared  pushoptions.Settings
	draft     artifact.Draft
	givenData contracts.DataFiles

	// release is the number of the release that was current when the push was prepared.
	release int
	// base is the artifact that it inherits from, if any.
	base               contracts.Artifact
	inherited, dropped contracts.PushOptions
	// named is what the request itself names beyond the default profile, which is all that it can grant.
	// ofProfile is the part of that which its profile has.
	named, ofProfile contracts.Permissions
	// needs is what it needs to be described, from wherever that came.
	needs    contracts.Permissions
	examples []contracts.Case
	tools    []contracts.SourceTool
	notes    []string
}

// Limits are those of the revision's profile, which is not stored until the push is.
func (p *Push) Limits() contracts.Limits { return p.draft.Profile.Spec.Limits }

// Examples are the cases that the source's documentation shows.
func (p *Push) Examples() []contracts.Case { return p.examples }

// Notes are what the executor has to tell the author.
func (p *Push) Notes() []string { return p.notes }

// Stage adds the push to a change, which then guards the tool's record. It
// returns the tool as it will be, and the artifact.
func (p *Push) Stage(ctx context.Context, tx *storage.Tx) (contracts.Tool, contracts.Artifact, error) {
	return p.stage(ctx, tx, false)
}

// StageForEvaluation is Stage for a change that also asks for the artifact's evaluation.
func (p *Push) StageForEvaluation(ctx context.Context, tx *storage.Tx) (contracts.Tool, contracts.Artifact, error) {
	return p.stage(ctx, tx, true)
}

func (p *Push) stage(ctx context.Context, tx *storage.Tx, evaluates bool) (contracts.Tool, contracts.Artifact, error) {
	tool, err := p.Catalog().ToolOrNew(ctx, p.permit.In, p.tool)
	if err == nil {
		err = release.CheckNotArchived(tool.Value)
	}
	if err == nil && p.inherits() && release.Number(tool.Value) != p.release {
		// Otherwise it would drop what the newer release was given.
		err = p.prepare(ctx, tool.Value)
	}
	if err != nil {
		return tool.Value, contracts.Artifact{}, err
	}
	pushed, err := p.stageDraft(ctx, tx, tool.Value)
	if err != nil {
		return tool.Value, pushed, err
	}
	// What is inherited, or what only the source asks for, was not named by the administrator, so is not granted.
	named, needed := p.named, permission.Add(p.needs, permission.ToRun(pushed.Manifest))
	if p.draft.Push.GrantCalls {
		named.Calls = needed.Calls
	}
	permissions, err := p.authorise(ctx, tool.Value, named, needed)
	if err != nil {
		return tool.Value, pushed, err
	}
	granted, err := stageGrant(tx, p.permit, &tool.Value, permissions)
	if err != nil {
		return tool.Value, pushed, err
	}
	if tool.Value.Latest != pushed.Digest {
		detail := map[string]string{"artifact": string(pushed.Digest)}
		if p.origin.promoted {
			detail["promoted_from"] = p.base.Scope + "/" + string(p.base.Digest)
		}
		p.permit.Audit(tx, p.tool, detail)
	}
	changed := p.notePush(&tool, pushed)
	if evaluates {
		changed = release.NoteEvaluation(&tool.Value, pushed) || changed
	}
	if changed || granted || !tool.Exists() {
		tool.Put(tx)
	} else {
		tool.Guard(tx)
	}
	return tool.Value, pushed, access.NoteScope(ctx, p.Gate.Store, tx, p.permit.In)
}

// notePush records what a later evaluation takes by default, and reports whether that changed the tool.
func (p *Push) notePush(tool *storage.Row[contracts.Tool], pushed contracts.Artifact) bool {
	before := tool.Value
	tool.Value.Draft = p.draft.Push.Draft && (before.Draft || !tool.Exists())
	if p.draft.Push.Draft && !tool.Value.Draft {
		return false
	}
	if !p.origin.Candidate {
		tool.Value.Latest = pushed.Digest
	}
	restated := p.draft.Options != nil && release.NotePush(&tool.Value, pushed, *p.draft.Options)
	return restated || tool.Value.Latest != before.Latest || tool.Value.Draft != before.Draft
}

func (p *Push) stageDraft(
	ctx context.Context, tx *storage.Tx, tool contracts.Tool,
) (made contracts.Artifact, err error) {
	draft := p.draft
	draft.Tool = tool
	if draft.Tool.Policy, err = p.Catalog().Policy(ctx, nil, p.permit.In, tool); err != nil {
		return made, err
	}
	if made, err = artifact.New(draft, tx.Now); err != nil {
		return made, err
	}
	if made, err = p.StageArtifact(ctx, tx, made, draft.Profile); err != nil {
		return made, err
	}
	if err := p.StageData(ctx, tx); err != nil {
		return made, err
	}
	if err := p.checkNotRevokedBeforeMove(ctx, tool, made); err != nil {
		return made, err
	}
	return made, p.Catalog().CheckKind(ctx, tool, made)
}

// StageArtifact stages an artifact, unless its tool has one of the same content, which it returns instead.
func (r Registry) StageArtifact(
	ctx context.Context, tx *storage.Tx, made contracts.Artifact, profile contracts.Profile,
) (contracts.Artifact, error) {
	in := made.Namespace
	content, err := artifact.Content(made.Manifest)
	if err != nil {
		return made, err
	}
	twin, err := toolstore.Contents.Get(ctx, r.Gate.Store, in, made.Tool+"/"+content.Hex())
	if err != nil {
		return made, err
	}
	if twin.Exists() {
		return r.Catalog().Artifact(ctx, in, made.Tool, string(twin.Value))
	}
	twin.Value = made.Digest
	twin.Put(tx)
	row := toolstore.Artifacts.New(in, made.Tool+"/"+made.Digest.Hex(), made)
	row.Rank = made.Tool + "/" + storage.Rank(tx.Now)
	meter.Put(tx, row)
	if made.Kind == contracts.KindProcedure {
		toolstore.Procedures.New(in, made.Digest.Hex(), made.Tool).Put(tx)
		return made, nil
	}
	return made, r.Profiles.StageSpec(ctx, tx, profile)
}
