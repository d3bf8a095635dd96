package registry

import (
	"cmp"
	"context"
	"reflect"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/pushoptions"
)

// Options returns what a revision was given beside its source, and must be given to make it again.
func (r Registry) Options(
	ctx context.Context, caller contracts.Principal, scope, name, reference string,
) (options contracts.RevisionOptions, err error) {
	permit, err := r.Gate.InScope(ctx, caller, scope, "tool.read", contracts.CanRead)
	if err != nil {
		return options, err
	}
	tool, code, err := r.Catalog().Revision(ctx, permit.In, name, reference)
	if err != nil {
		return options, err
	}
	options.Artifact = code.Digest
	options.PushOptions, _, err = pushoptions.Of(ctx, r.Profiles, tool.Value, code)
	return options, err
}

// promotion spells out the push that carries a revision from another scope, and returns that revision too.
// The lock comes from the stored artifact, so no client ever supplies one.
func (r Registry) promotion(
	ctx context.Context, target access.Permit, name string, request contracts.PushRequest,
) (push contracts.PushRequest, from contracts.Artifact, err error) {
	source := request.Promote
	if !reflect.DeepEqual(request, contracts.PushRequest{Promote: source}) {
		return push, from, contracts.InvalidRequest.Errorf(`a push with "promote" has no other field`)
	}
	if source.Scope == target.In.Scope {
		return push, from, contracts.InvalidRequest.Errorf("%s is in the scope %q already", name, source.Scope)
	}
	permit, err := r.Gate.InScope(ctx, target.Caller, source.Scope, "tool.promote", contracts.CanRead)
	if err != nil {
		return push, from, err
	}
	tool, from, err := r.Catalog().Revision(ctx, permit.In, name, string(source.Artifact))
	if err != nil {
		return push, from, err
	}
	if err := cmp.Or(release.CheckIsTool(from), artifact.CheckNotDryRunCopy(from)); err != nil {
		return push, from, err
	}
	if err := release.CheckUsable(tool.Value, from.Digest); err != nil {
		return push, from, contracts.Wrap(err, "in the scope "+source.Scope)
	}
	if err := r.Files.Copy(ctx, permit.In, target, from.Files.List()); err != nil {
		return push, from, err
	}
	options, _, err := pushoptions.Of(ctx, r.Profiles, tool.Value, from)
	return artifact.Restate(from, options), from, err
}

// checkPromotedLock refuses a promotion whose packages would have to be chosen again.
func (p *Push) checkPromotedLock() error {
	from, runtime := p.base, p.draft.Profile.Spec.Runtime
	if !p.origin.promoted || from.Packages.Lock == "" || artifact.LockFits(from, from.Packages.Wanted, runtime) {
		return nil
	}
	return contracts.ReferenceMismatch.Errorf(
		"the lock of %s is for %s, and its profile now runs %s: move it or ship it again in the scope %q first",
		p.tool, from.Runtime.Name, runtime.Name, from.Scope,
	)
}
