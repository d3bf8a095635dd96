// Package pushoptions finds the options that a revision has beside its code, such as its profile, hosts and
// packages: those that its source declares, and those that its push gave. Package artifact says which are inherited.
package pushoptions

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/packages"
	"github.com/qilbee-tools/platform/internal/jssource"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/language"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/storage"
)

// Settings are what a source declares.
type Settings = packages.Settings

// Syntax is how the sources of one language declare their settings and name their packages.
type Syntax struct {
	language.Language
	ParseSettings     func(source string) (Settings, error)
	CheckRequirements func(requirements []string) error
}

// SourceSyntax returns a language's.
func SourceSyntax(l language.Language) Syntax {
	if l.ID == "node" {
		return Syntax{l, jssource.ParseSettings, jssource.CheckRequirements}
	}
	return Syntax{l, packages.ParseSettings, packages.CheckRequirements}
}

// Declared returns the settings that a push can also give.
func Declared(l language.Language, s Settings) artifact.Declared {
	options := contracts.PushOptions{Profile: s.Profile, Hosts: s.Hosts, Packages: s.Dependencies, Secrets: s.Secrets}
	return artifact.Declared{
		PushOptions: options, Language: l, StatesHosts: s.StatesHosts, StatesSecrets: s.StatesSecrets,
	}
}

// Of returns what an artifact was published with beside its source, and what the source declares. A
// development's candidate and an early build's artifact have no record of the first, so Of works it out.
func Of(
	ctx context.Context, profiles profile.Service, tool contracts.Tool, a contracts.Artifact,
) (given contracts.PushOptions, declared artifact.Declared, err error) {
	if a.Kind != contracts.KindTool {
		return given, declared, nil
	}
	settings, err := SourceSyntax(language.Of(a.Runtime)).ParseSettings(a.Source)
	if err != nil {
		return given, declared, CannotInherit(a.Tool, "its earlier script block cannot be read")
	}
	declared = Declared(language.Of(a.Runtime), settings)
	if published := release.Options(tool, a).Published; published != nil {
		return *published, declared, nil
	}
	named, err := namedProfile(ctx, profiles, a, declared.Hosts)
	if err != nil {
		return given, declared, err
	}
	given = artifact.Undeclared(a, declared, named.Spec.Hosts)
	implied, err := isImplied(ctx, profiles, a, named, declared.Profile)
	if !implied {
		given.Profile = named.Name
	}
	return given, declared, err
}

// CannotInherit refuses a push whose tool's earlier options cannot be found.
func CannotInherit(tool, reason string) error {
	return contracts.ReferenceMismatch.Errorf(
		"%s cannot inherit, since %s: give --no-inherit, and each flag that it needs", tool, reason,
	)
}

// namedProfile finds the profile that an artifact's was made from, preferring one without the hosts that it declares.
func namedProfile(
	ctx context.Context, profiles profile.Service, a contracts.Artifact, declared []string,
) (contracts.Profile, error) {
	spec, err := profiles.Spec(ctx, a.Profile)
	if storage.IsDamage(err) {
		return contracts.Profile{}, CannotInherit(a.Tool, "its profile is damaged")
	}
	if err != nil {
		return contracts.Profile{}, err
	}
	for _, spec.Hosts = range [][]string{artifact.Without(a.Hosts, declared), a.Hosts} {
		if nearest, err := profiles.Nearest(ctx, a.Tenant, spec); err != nil || nearest.Name != "" {
			return nearest, err
		}
	}
	return contracts.Profile{}, CannotInherit(a.Tool, "no profile is the one that it runs under")
}

// isImplied reports whether an artifact's push would have got a profile without naming it.
func isImplied(
	ctx context.Context, profiles profile.Service, a contracts.Artifact, named contracts.Profile, declared string,
) (bool, error) {
	implied, _, err := profiles.Choose(ctx, a.Tenant, declared, language.Of(a.Runtime))
	if errors.Is(err, contracts.NotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	current, _, err := profiles.Choose(ctx, a.Tenant, named.Name, language.Of(a.Runtime))
	// A default that is newer than the push, and differs only in its runtime, replaced the default that the push got.
	if declared == "" && implied.CreatedAt.After(a.PushedAt) {
		current.Spec.Runtime = noWeaker(implied.Spec.Runtime, current.Spec.Runtime)
	}
	return reflect.DeepEqual(current.Spec, implied.Spec), err
}

// noWeaker returns a runtime under the isolation of an earlier one, unless that was bubblewrap.
func noWeaker(runtime, earlier contracts.Runtime) contracts.Runtime {
	runtime.Isolation = cmp.Or(earlier.Isolation, runtime.Isolation)
	return runtime
}
