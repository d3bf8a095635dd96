package registry

import (
	"cmp"
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/fleet"
	"github.com/qilbee-tools/platform/qilbee/permission"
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
	Registry
	permit access.Permit
	tool   string
	draft  artifact.Draft
	// needs is what the request names beyond the default profile, and named what the named profile alone has.
	needs, named contracts.Permissions
	examples     []contracts.Case
	candidate    bool
}

// Limits are those of the revision's profile, which is not stored until the push is.
func (p *Push) Limits() contracts.Limits { return p.draft.Profile.Spec.Limits }

// Examples are the cases that the source's documentation shows.
func (p *Push) Examples() []contracts.Case { return p.examples }

// Prepare does the part of a push that changes nothing, so that another service
// can commit the rest together with a change of its own.
func (r Registry) Prepare(ctx context.Context, caller contracts.Principal, scope, tool string, request contracts.PushRequest) (*Push, error) {
	permit, err := r.Gate.InScope(ctx, caller, scope, "tool.push", contracts.CanDevelop)
	if err != nil {
		return nil, err
	}
	return r.PrepareFor(ctx, permit, tool, request, Origin{By: caller.Subject})
}

// Origin is on whose behalf a service pushes, and why.
type Origin struct {
	By string
	// Profile, if set, is used unless the request names one.
	Profile digest.Digest
	Repairs contracts.Repair
	// Candidate is set for a development's attempt, which must not displace a person's push as the tool's latest.
	Candidate bool
}

// PrepareFor is Prepare for a service that has authorised its caller.
func (r Registry) PrepareFor(ctx context.Context, permit access.Permit, tool string, request contracts.PushRequest, origin Origin) (*Push, error) {
	request, errClean := artifact.Clean(request)
	if err := cmp.Or(contracts.CheckName("tool", tool), errClean); err != nil {
		return nil, err
	}
	if request.Parent != "" {
		if _, err := r.Catalog().Artifact(ctx, permit.In, tool, string(request.Parent)); err != nil {
			return nil, contracts.Wrap(err, "the parent")
		}
	}
	p := &Push{Registry: r, permit: permit, tool: tool, candidate: origin.Candidate, draft: artifact.Draft{In: permit.In, Push: request, By: origin.By, Repairs: origin.Repairs}}
	if request.Kind == contracts.KindProcedure {
		// No input fits it, so nothing that takes an artifact can call it.
		p.draft.Described = contracts.Signature{InputSchema: []byte(`false`), OutputSchema: []byte(`false`)}
		return p, nil
	}
	if err := p.chooseProfile(ctx, origin.Profile); err != nil {
		return nil, err
	}
	return p, p.describe(ctx)
}

// chooseProfile refuses what was not granted before the source gets to run under it.
func (p *Push) chooseProfile(ctx context.Context, inherited digest.Digest) error {
	request := p.draft.Push
	named, usual, err := p.Fleet.Choose(ctx, p.permit.In.Tenant, request.Profile)
	if request.Profile == "" && inherited != "" && (err == nil || errors.Is(err, contracts.NotFound)) {
		var retired fleet.Succession
		if retired, err = p.Fleet.Succession(ctx, nil); err == nil {
			named, err = p.Successor(ctx, retired, p.permit.In.Tenant, inherited)
		}
	}
	if err != nil {
		return err
	}
	tool, errTool := p.Catalog().toolOrNew(ctx, p.permit.In, p.tool)
	p.draft.Profile, err = artifact.WithHosts(named, request.Hosts)
	if err := cmp.Or(errTool, err); err != nil {
		return err
	}
	p.named, p.needs = permission.OfProfile(named.Spec, usual), permission.OfProfile(p.draft.Profile.Spec, usual)
	p.needs.Secrets = request.Secrets
	return p.authorise(ctx, tool.Value, p.needs)
}

// authorise refuses unless the tool has what is needed, or the push may grant it.
func (p *Push) authorise(ctx context.Context, tool contracts.Tool, needed contracts.Permissions) error {
	if !p.draft.Push.Grant {
		return permission.Check(tool, needed)
	}
	return p.mayGrant(ctx, p.permit, permission.Lacking(needed, permission.Add(tool.Granted, p.named)))
}

func (p *Push) describe(ctx context.Context) error {
	// Describing runs the source's top level, so it counts as a call.
	done, err := p.Quota.Admit(ctx, p.permit.In.Tenant)
	if err != nil {
		return err
	}
	defer done()
	d, request := &p.draft, p.draft.Push
	described, err := p.Fleet.Describe(ctx, executor.DescribeRequest{
		Tenant: d.In.Tenant, Tool: p.tool, Source: request.Source, Function: request.Function, Profile: d.Profile.Spec,
		Packages: request.Packages, Secrets: request.Secrets,
	})
	if err != nil {
		return err
	}
	d.Described, d.Packages, d.Secrets, p.examples = described.Signature, described.Packages, described.Secrets, described.Examples
	d.Children, err = p.Catalog().pin(ctx, d.In, p.tool, described.Calls)
	return err
}

// Stage adds the push to a change, which then guards the tool's record. It
// returns the tool as it will be, and the artifact.
func (p *Push) Stage(ctx context.Context, tx *storage.Tx) (contracts.Tool, contracts.Artifact, error) {
	tool, err := p.Catalog().toolOrNew(ctx, p.permit.In, p.tool)
	if err != nil {
		return tool.Value, contracts.Artifact{}, err
	}
	pushed, err := p.stageArtifact(ctx, tx, tool.Value)
	if err := cmp.Or(err, p.Catalog().checkKind(ctx, tool.Value, pushed)); err != nil {
		return tool.Value, pushed, err
	}
	// What only the source asks for is not the administrator's word, and is not granted with it.
	named, needed := p.needs, permission.ToRun(pushed.Manifest)
	if p.draft.Push.GrantCalls {
		named.Calls = needed.Calls
	}
	if err := p.authorise(ctx, tool.Value, named); err != nil {
		return tool.Value, pushed, err
	}
	granted, err := stageGrant(tx, p.permit, &tool.Value, named)
	err = cmp.Or(err, permission.Check(tool.Value, needed), access.NoteScope(ctx, p.Catalog().Store, tx, p.permit.In))
	if tool.Value.Latest != pushed.Digest {
		p.permit.Audit(tx, p.tool, map[string]string{"artifact": string(pushed.Digest)})
	}
	moves := !p.candidate && tool.Value.Latest != pushed.Digest
	if moves {
		tool.Value.Latest = pushed.Digest
	}
	if moves || granted || !tool.Exists() {
		tool.Put(tx)
	} else {
		tool.Guard(tx)
	}
	return tool.Value, pushed, err
}

func (p *Push) stageArtifact(ctx context.Context, tx *storage.Tx, tool contracts.Tool) (contracts.Artifact, error) {
	draft, in := p.draft, p.permit.In
	policy, errPolicy := p.Catalog().Policy(ctx, nil, in, tool)
	draft.Tool, draft.Tool.Policy = tool, policy
	made, err := artifact.New(draft, tx.Now)
	if err := cmp.Or(errPolicy, err); err != nil {
		return made, err
	}
	if made, err = p.stageNew(ctx, tx, made, draft.Profile); err != nil {
		return made, err
	}
	return made, p.checkNotRevokedBeforeMove(ctx, tool, made)
}

// stageNew stages an artifact, unless its tool has one of the same content, which it returns instead.
func (r Registry) stageNew(ctx context.Context, tx *storage.Tx, made contracts.Artifact, profile contracts.Profile) (contracts.Artifact, error) {
	in := made.Namespace
	content, err := artifact.Content(made.Manifest)
	if err != nil {
		return made, err
	}
	twin, err := contents.Get(ctx, r.Catalog().Store, in, made.Tool+"/"+content.Hex())
	if err != nil {
		return made, err
	}
	if twin.Exists() {
		return r.Catalog().Artifact(ctx, in, made.Tool, string(twin.Value))
	}
	twin.Value = made.Digest
	twin.Put(tx)
	row := artifacts.New(in, made.Tool+"/"+made.Digest.Hex(), made)
	row.Rank = made.Tool + "/" + storage.Rank(tx.Now)
	row.Put(tx)
	if made.Kind == contracts.KindProcedure {
		procedures.New(in, made.Digest.Hex(), made.Tool).Put(tx)
		return made, nil
	}
	return made, r.Fleet.StageSpec(ctx, tx, profile)
}
