package registry

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/language"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/pushoptions"
)

// Inherited is what the push took and dropped of the current release's options. It is final once the push is staged.
func (p *Push) Inherited() contracts.Inheritance {
	if p.inherited.Flags() == "" && p.dropped.Flags() == "" {
		return contracts.Inheritance{}
	}
	return contracts.Inheritance{From: p.base.Digest, PushOptions: p.inherited, Dropped: p.dropped}
}

func (p *Push) inherits() bool {
	return !p.draft.Push.NoInherit && !p.origin.Candidate && p.draft.Push.Kind != contracts.KindProcedure
}

func (p *Push) given() contracts.PushOptions {
	r := p.draft.Push
	return contracts.PushOptions{
		Function: r.Function, Profile: r.Profile, Hosts: r.Hosts, Packages: r.Packages, Secrets: r.Secrets,
	}
}

// options are those that the request gives, and those that it inherits.
func (p *Push) options() contracts.PushOptions { return artifact.Combine(p.given(), p.inherited) }

// inherit decides what the push keeps of the tool's current release.
func (p *Push) inherit(ctx context.Context, tool contracts.Tool) error {
	p.release, p.base = release.Number(tool), contracts.Artifact{}
	p.inherited, p.dropped = contracts.PushOptions{}, contracts.PushOptions{}
	if p.origin.Parent != nil {
		p.base = *p.origin.Parent
	}
	if !p.inherits() {
		return nil
	}
	base, err := p.Catalog().InheritsFrom(ctx, p.permit.In, tool)
	if err != nil || base.Digest == "" {
		return err
	}
	earlier, declaredBefore, err := pushoptions.Of(ctx, p.Profiles, tool, base)
	declared := pushoptions.Declared(language.ForFile(p.draft.Push.File), p.declared)
	p.base, p.inherited = base, artifact.Inherited(earlier, p.given(), declared, declaredBefore)
	if p.origin.listsTools {
		p.inherited.Function = ""
	}
	p.dropped = artifact.Dropped(earlier, p.given(), declared)
	return err
}

// keepsLock reports whether the push keeps its base's versions. Whoever names no package asked for no
// newer one. A source that declares all its packages is locked again at each push.
func (p *Push) keepsLock() bool {
	if p.origin.promoted {
		return true
	}
	push := p.draft.Push
	wanted := language.ForFile(push.File).Requirements(push.Source, push.Modules, p.options().Packages)
	return (p.origin.Candidate || len(p.inherited.Packages) > 0) &&
		artifact.LockFits(p.base, wanted, p.draft.Profile.Spec.Runtime)
}

func (p *Push) explain(err error) error { return pushoptions.Explain(err, p.inherited, p.release) }
