package registry

import (
	"context"
	"errors"
	"reflect"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/packages"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/storage"
)

// OptionsOf returns what an artifact was published with beside its source, and what the source declares. A
// development's candidate and an early build's artifact have no record of the first, so it is worked out.
func (r Registry) OptionsOf(
	ctx context.Context, tool contracts.Tool, a contracts.Artifact,
) (contracts.PushOptions, artifact.Declared, error) {
	if a.Kind != contracts.KindTool {
		return contracts.PushOptions{}, artifact.Declared{}, nil
	}
	settings, err := packages.ParseSettings(a.Source)
	if err != nil {
		return contracts.PushOptions{}, artifact.Declared{}, cannotInherit(
			a.Tool, "its earlier script block cannot be read",
		)
	}
	declared := declaredOptions(settings)
	if published := release.Options(tool, a).Published; published != nil {
		return *published, declared, nil
	}
	profile, err := r.namedProfile(ctx, a, declared.Hosts)
	if err != nil {
		return contracts.PushOptions{}, declared, err
	}
	options := artifact.Undeclared(a, declared, profile.Spec.Hosts)
	implied, err := r.isImplied(ctx, a, profile, declared.Profile)
	if !implied {
		options.Profile = profile.Name
	}
	return options, declared, err
}

func declaredOptions(s packages.Settings) artifact.Declared {
	return artifact.Declared{
		PushOptions: contracts.PushOptions{
			Profile:  s.Profile,
			Hosts:    s.Hosts,
			Packages: s.Dependencies,
			Secrets:  s.Secrets,
		},
		StatesHosts:   s.StatesHosts,
		StatesSecrets: s.StatesSecrets,
	}
}

// namedProfile finds the profile that an artifact's was made from, preferring one without the hosts that it declares.
func (r Registry) namedProfile(
	ctx context.Context, a contracts.Artifact, declared []string,
) (contracts.Profile, error) {
	spec, err := r.Profiles.Spec(ctx, a.Profile)
	if storage.IsDamage(err) {
		return contracts.Profile{}, cannotInherit(a.Tool, "its profile is damaged")
	}
	if err != nil {
		return contracts.Profile{}, err
	}
	for _, spec.Hosts = range [][]string{artifact.Without(a.Hosts, declared), a.Hosts} {
		if profile, err := r.Profiles.Nearest(ctx, a.Tenant, spec); err != nil || profile.Name != "" {
			return profile, err
		}
	}
	return contracts.Profile{}, cannotInherit(a.Tool, "no profile is the one that it runs under")
}

// isImplied reports whether an artifact's push would have got a profile without naming it.
func (r Registry) isImplied(
	ctx context.Context, a contracts.Artifact, profile contracts.Profile, declared string,
) (bool, error) {
	implied, _, err := r.Profiles.Choose(ctx, a.Tenant, declared)
	if errors.Is(err, contracts.NotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	current, _, err := r.Profiles.Choose(ctx, a.Tenant, profile.Name)
	// A default that is newer than the push, and differs only in its runtime, replaced the default that the push got.
	if declared == "" && implied.CreatedAt.After(a.PushedAt) {
		current.Spec.Runtime = implied.Spec.Runtime
	}
	return reflect.DeepEqual(current.Spec, implied.Spec), err
}
