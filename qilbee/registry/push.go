package registry

import (
	"cmp"
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/storage"
)

// Push stores a revision of a tool, and releases nothing. Pushing content that
// the tool already has returns that artifact.
func (r Registry) Push(ctx context.Context, caller contracts.Principal, scope, tool string, request contracts.PushRequest) (contracts.Artifact, error) {
	var pushed contracts.Artifact
	push, err := r.Prepare(ctx, caller, scope, tool, request)
	if err != nil {
		return pushed, err
	}
	err = storage.Transact(ctx, r.Gate.Store, func(tx *storage.Tx) (err error) {
		_, pushed, err = push.Stage(ctx, tx)
		return err
	})
	return pushed, err
}

// Push is a revision that has been authorised and described, and not yet stored.
type Push struct {
	catalog Catalog
	permit  access.Permit
	tool    string
	draft   artifact.Draft
}

// Prepare does the part of a push that changes nothing, so that another service
// can commit the rest together with a change of its own.
func (r Registry) Prepare(ctx context.Context, caller contracts.Principal, scope, tool string, request contracts.PushRequest) (*Push, error) {
	permit, errPermit := r.Gate.InScope(ctx, caller, scope, "tool.push", contracts.CanDevelop)
	request, errClean := artifact.Clean(request)
	if err := cmp.Or(errPermit, contracts.CheckName("tool", tool), errClean); err != nil {
		return nil, err
	}
	if request.Parent != "" {
		if _, err := r.Catalog().Artifact(ctx, permit.In, tool, string(request.Parent)); err != nil {
			return nil, contracts.Wrap(err, "the parent")
		}
	}
	profile, err := r.Fleet.Profile(ctx, request.Profile)
	if err != nil {
		return nil, err
	}
	// Describing runs the source's top level, so it counts as a call.
	done, err := r.Quota.Admit(ctx, caller.Tenant)
	if err != nil {
		return nil, err
	}
	defer done()
	described, err := r.Fleet.Describe(ctx, executor.DescribeRequest{
		Tenant: caller.Tenant, Tool: tool, Source: request.Source, Function: request.Function, Profile: profile.Spec,
	})
	if err != nil {
		return nil, err
	}
	return &Push{r.Catalog(), permit, tool, artifact.Draft{In: permit.In, Push: request, Described: described, Profile: profile, By: caller.Subject}}, nil
}

// Stage adds the push to a change, which then guards the tool's record. It
// returns the tool as it will be, and the artifact.
func (p *Push) Stage(ctx context.Context, tx *storage.Tx) (contracts.Tool, contracts.Artifact, error) {
	tool, err := p.catalog.toolOrNew(ctx, p.permit.In, p.tool)
	if err != nil {
		return tool.Value, contracts.Artifact{}, err
	}
	pushed, err := p.stageArtifact(ctx, tx, tool.Value)
	if tool.Value.Latest == pushed.Digest {
		tool.Guard(tx)
	} else {
		tool.Value.Latest = pushed.Digest
		tool.Put(tx)
		p.permit.Audit(tx, p.tool, map[string]string{"artifact": string(pushed.Digest)})
	}
	return tool.Value, pushed, err
}

func (p *Push) stageArtifact(ctx context.Context, tx *storage.Tx, tool contracts.Tool) (contracts.Artifact, error) {
	draft, in := p.draft, p.permit.In
	policy, errPolicy := p.catalog.Policy(ctx, nil, in, tool)
	draft.Tool, draft.Tool.Policy = tool, policy
	made, err := artifact.New(draft, tx.Now)
	if err := cmp.Or(errPolicy, err); err != nil {
		return made, err
	}
	content, err := artifact.Content(made.Manifest)
	if err != nil {
		return made, err
	}
	twin, err := contents.Get(ctx, p.catalog.Store, in, p.tool+"/"+content.Hex())
	if err != nil {
		return made, err
	}
	if twin.Exists() {
		return p.catalog.Artifact(ctx, in, p.tool, string(twin.Value))
	}
	twin.Value = made.Digest
	twin.Put(tx)
	row := artifacts.New(in, p.tool+"/"+made.Digest.Hex(), made)
	row.Rank = p.tool + "/" + storage.Rank(tx.Now)
	row.Put(tx)
	return made, nil
}
