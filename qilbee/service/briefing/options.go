package briefing

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/language"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/qilbee/service/pushoptions"
)

// chooseOptions refuses now what would otherwise cost a model call to find out.
func (o *opening) chooseOptions(ctx context.Context) error {
	asked, parent := contracts.PushOptions(o.request.CandidateOptions), o.parent()
	kept, err := o.inherit(ctx, asked)
	if err != nil {
		return err
	}
	options := artifact.Combine(asked, kept)
	push := contracts.PushRequest{Function: options.Function, Hosts: options.Hosts, Secrets: options.Secrets}
	push, err = artifact.Clean(push)
	if err != nil {
		return err
	}
	options.Hosts = push.Hosts
	o.brief.Options = contracts.CandidateOptions(options)

	lang := language.OfBrief(o.brief)
	needed := contracts.Permissions{Hosts: options.Hosts, Secrets: options.Secrets}
	if options.Profile != "" || parent.Profile == "" {
		profile, usual, err := o.Registry.Profiles.Choose(ctx, o.request.Permit.In.Tenant, options.Profile, lang)
		if err != nil {
			return err
		}
		needed = permission.Add(needed, permission.OfProfile(profile.Spec, usual))
	}
	if err := pushoptions.SourceSyntax(lang).CheckRequirements(options.Packages); err != nil {
		return err
	}
	// With none of its own hosts, the parent's network is its children's.
	o.network = len(needed.Hosts) > 0 || (parent.Tree.Network && len(parent.Hosts) == 0)
	return permission.CheckUnder(o.tool, needed, options.Profile)
}

// inherit returns what candidates keep of their parent or, with none, of a revoked release in their language.
func (o *opening) inherit(ctx context.Context, asked contracts.PushOptions) (kept contracts.PushOptions, err error) {
	base := o.parent()
	if base.Digest == "" && !o.request.NoInherit {
		base, err = o.Registry.Catalog().InheritsFrom(ctx, o.request.Permit.In, o.tool)
	}
	if err != nil || base.Digest == "" || language.Of(base.Runtime).ID != language.OfBrief(o.brief).ID {
		return kept, err
	}
	if o.request.NoInherit {
		return pushoptions.OnlyDeclared(base)
	}
	kept, o.inherited, err = pushoptions.KeptByCandidate(ctx, o.Registry.Profiles, o.tool, base, asked)
	return kept, err
}
