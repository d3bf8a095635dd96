package registry

import (
	"cmp"
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/language"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/qilbee/service/pushoptions"
)

// Prepare does the part of a push that changes nothing, so that another service
// can commit the rest together with a change of its own.
func (r Registry) Prepare(
	ctx context.Context, caller contracts.Principal, scope, tool string, request contracts.PushRequest,
) (*Push, error) {
	permit, err := r.Gate.InScope(ctx, caller, scope, "tool.push", contracts.CanDevelop)
	if err != nil {
		return nil, err
	}
	return r.PrepareFor(ctx, permit, tool, request, Origin{By: caller.Subject})
}

// Origin is on whose behalf a service pushes, and why.
type Origin struct {
	By string
	// Parent, if set, gives a candidate its locked versions, and its profile unless another is named.
	Parent  *contracts.Artifact
	Repairs contracts.Repair
	// Candidate is set for a development's attempt, which must not displace a person's push as the tool's latest.
	// Its request already holds all that it inherits.
	Candidate bool

	listsTools bool
	// promoted is set if Parent is in another scope, and the push is to be the same revision.
	promoted bool
}

// PrepareFor is Prepare for a service that has authorised its caller.
func (r Registry) PrepareFor(
	ctx context.Context, permit access.Permit, tool string, request contracts.PushRequest, origin Origin,
) (*Push, error) {
	if err := contracts.CheckName("tool", tool); err != nil {
		return nil, err
	}
	if request.Promote != (contracts.Promotion{}) {
		restated, from, err := r.promotion(ctx, permit, tool, request)
		if err != nil {
			return nil, err
		}
		request, origin.Parent, origin.promoted = restated, &from, true
	}
	request, err := artifact.Clean(request)
	if err != nil {
		return nil, err
	}
	if request.File == language.Default().FileName(tool) {
		request.File = "" // so that both ways to say it give one digest
	}
	if err := artifact.CheckFileName(tool, request); err != nil {
		return nil, err
	}
	if request.Parent != "" {
		if _, err := r.Catalog().Artifact(ctx, permit.In, tool, string(request.Parent)); err != nil {
			return nil, contracts.Wrap(err, "the parent")
		}
	}
	p := &Push{Registry: r, permit: permit, tool: tool, origin: origin, givenData: request.Files}
	p.draft = artifact.Draft{In: permit.In, Push: request, By: origin.By, Repairs: origin.Repairs}
	if request.Kind == contracts.KindProcedure {
		// No input fits it, so nothing that takes an artifact can call it.
		p.draft.Described = contracts.Signature{InputSchema: []byte(`false`), OutputSchema: []byte(`false`)}
		return p, r.Quota.CheckStorage(ctx, permit.In.Tenant, 0, int64(len(request.Source)))
	}
	syntax := pushoptions.SourceSyntax(language.ForFile(request.File))
	declared, err := syntax.ParseSettings(request.Source)
	if err := cmp.Or(err, declared.Misplaced); err != nil {
		return nil, contracts.Wrap(err, cmp.Or(request.File, syntax.FileName(tool)))
	}
	p.declared = declared
	current, err := r.Catalog().ToolOrNew(ctx, permit.In, tool)
	if err != nil {
		return nil, err
	}
	return p, p.prepare(ctx, current.Value)
}

// prepare refuses what was not granted before the source gets to run under it.
func (p *Push) prepare(ctx context.Context, tool contracts.Tool) error {
	if err := release.CheckNotArchived(tool); err != nil && !p.origin.listsTools {
		return err
	}
	if err := p.inherit(ctx, tool); err != nil {
		return err
	}
	if p.inherited.Function == contracts.CommandFunction && p.draft.Push.File == "" {
		p.draft.Push.File = p.base.File // which only a push that knows it is a command gives
	}
	if err := p.chooseProfile(ctx); err != nil {
		return p.explain(err)
	}
	if err := p.chooseData(ctx); err != nil {
		return err
	}
	if err := artifact.CheckHarness(p.draft, p.tool, p.function(), p.origin.listsTools); err != nil {
		return err
	}
	if err := p.checkPromotedLock(); err != nil {
		return err
	}
	if _, err := p.authorise(ctx, tool, p.named, p.needs); err != nil {
		return err
	}
	if err := p.describe(ctx); err != nil {
		return err
	}
	if !p.origin.Candidate {
		p.draft.Options = new(p.options())
		// Naming the default is the same as naming none, unless it overrides the source's profile.
		if p.draft.Options.Profile == contracts.DefaultProfile && p.declared.Profile == "" {
			p.draft.Options.Profile = ""
		}
		if p.declared.Command && p.function() == contracts.CommandFunction {
			p.draft.Options.Function = "" // a setting in the file is not inherited
		}
	}
	return nil
}

// chooseProfile also works out what the push needs, and what of that its request names.
func (p *Push) chooseProfile(ctx context.Context) error {
	request, options, tenant := p.draft.Push, p.options(), p.permit.In.Tenant
	name := cmp.Or(options.Profile, p.declared.Profile)
	chosen, usual, err := p.Profiles.Choose(ctx, tenant, name, language.ForFile(request.File))
	if parent := p.origin.Parent; name == "" && parent != nil && (err == nil || errors.Is(err, contracts.NotFound)) {
		var retired profile.Succession
		if retired, err = p.Profiles.Succession(ctx, nil, tenant); err == nil {
			chosen, err = p.Successor(ctx, retired, *parent)
		}
	}
	if err == nil {
		err = profile.CheckLanguage(chosen, request.File)
	}
	if err != nil {
		return err
	}
	p.draft.Profile, err = artifact.WithHosts(chosen, contracts.Union(options.Hosts, p.declared.Hosts))
	if err != nil {
		return err
	}
	p.needs = permission.OfProfile(p.draft.Profile.Spec, usual)
	p.needs.Secrets = options.Secrets
	if request.Profile != "" {
		p.ofProfile = permission.OfProfile(chosen.Spec, usual)
	}
	p.named = permission.Add(
		p.ofProfile, contracts.Permissions{Hosts: request.Hosts, Secrets: request.Secrets, Bindings: request.Bindings},
	)
	return nil
}

// function is what the executor is asked to call. If it is empty, the executor chooses.
func (p *Push) function() string {
	if p.declared.Command && p.draft.Push.Function == "" {
		return contracts.CommandFunction
	}
	return p.options().Function
}

// authorise refuses unless the tool has what is needed, once the push has granted what it names and may grant.
// It returns what the tool then has.
func (p *Push) authorise(
	ctx context.Context, tool contracts.Tool, named, needed contracts.Permissions,
) (_ contracts.Permissions, err error) {
	if p.draft.Push.Grant {
		added := permission.Lacking(named, permission.Add(tool.Granted, p.ofProfile))
		if err := p.mayGrant(ctx, p.permit, added); err != nil {
			return added, err
		}
		if tool.Granted, err = permission.Grant(tool.Granted, named, needed.Hosts); err != nil {
			return added, err
		}
	} else {
		needed.Bindings = named.Bindings
	}
	err = permission.CheckUnder(tool, needed, cmp.Or(p.options().Profile, p.declared.Profile))
	return tool.Granted, p.explain(err)
}

func (p *Push) describe(ctx context.Context) error {
	// Describing runs the source's top level, so it counts as a call.
	admit := p.Quota.Admit
	if p.origin.Candidate { // its development is under way
		admit = p.Quota.AdmitOngoing
	}
	done, err := admit(ctx, p.permit.In.Tenant)
	if err != nil {
		return err
	}
	defer done()
	d, options := &p.draft, p.options()
	request := executor.DescribeRequest{
		Tenant: d.In.Tenant, Tool: p.tool, Source: p.declared.ExecutorSource, Profile: d.Profile.Spec,
		Function: p.function(), Packages: options.Packages, Secrets: options.Secrets,
		File: d.Push.File, Modules: d.Push.Modules, Files: d.Push.Files, ListTools: p.origin.listsTools,
	}
	if p.origin.promoted {
		request.Function, request.LoadOnly = p.base.Function, true
	}
	keepsLock := p.keepsLock()
	if keepsLock {
		request.Packages = artifact.Pinned(p.base.Manifest)
	}
	described, err := p.Describer().Source(ctx, d.In, request)
	if p.inherited.Function != "" && pushoptions.LacksFunction(err) {
		p.inherited.Function, request.Function = "", ""
		described, err = p.Describer().Source(ctx, d.In, request)
	}
	if err != nil {
		return p.explain(err)
	}
	if keepsLock {
		described.Packages = p.base.Packages
	}
	if p.origin.promoted { // as after a move, its source might now be described otherwise
		described.Signature = p.base.Signature
	}
	d.Described, d.Packages, d.Secrets = described.Signature, described.Packages, described.Secrets
	p.examples, p.tools, p.notes = described.Examples, described.Tools, described.Notes
	d.Children, err = p.Catalog().Pin(ctx, d.In, p.tool, described.Calls)
	return err
}
