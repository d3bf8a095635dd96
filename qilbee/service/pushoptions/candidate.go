package pushoptions

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/language"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
)

// bareName finds a requirement's package, as it is spelled there.
var bareName = regexp.MustCompile(`(@[\w.-]+/)?[\w.-]+`)

// CheckDeclared keeps a development's candidate from declaring more than its request named,
// or else a model would choose what gets installed, and where it runs.
func CheckDeclared(push contracts.PushRequest) error {
	push, err := artifact.Clean(push) // to read the lines that an executor will
	if err != nil {
		return err
	}
	syntax := SourceSyntax(language.ForFile(push.File))
	declared, err := syntax.ParseSettings(push.Source)
	if err != nil {
		return err
	}
	// A profile that the request names wins over the source's.
	if declared.Profile != "" && push.Profile == "" {
		return contracts.InvalidSource.Errorf(
			"the script block asks for the profile %q, which the request did not name: remove it", declared.Profile,
		)
	}
	for _, host := range declared.Hosts {
		if !slices.Contains(push.Hosts, host) {
			return contracts.InvalidSource.Errorf(
				"the script block asks for the host %q, which the request did not name: do without it", host,
			)
		}
	}
	for _, secret := range declared.Secrets {
		if !slices.Contains(push.Secrets, secret) {
			return contracts.InvalidSource.Errorf(
				"the script block asks for the secret %.80q, which the request did not name: do without it", secret,
			)
		}
	}
	// In some languages, an import alone asks for a package.
	for _, wanted := range syntax.Requirements(push.Source, push.Modules, nil) {
		allows := func(named string) bool {
			return wanted == named || strings.EqualFold(wanted, bareName.FindString(named))
		}
		if !slices.ContainsFunc(push.Packages, allows) {
			return contracts.InvalidSource.Errorf(
				"the source asks for the package %q, and the request named only %q: remove it", wanted,
				push.Packages,
			)
		}
	}
	return nil
}

// KeptByCandidate returns what a development's candidates keep of a base, and the part of it to report as inherited.
// They keep what its source declares too, since a model that leaves out the script block means nothing by it.
func KeptByCandidate(
	ctx context.Context, profiles profile.Service, tool contracts.Tool, base contracts.Artifact,
	asked contracts.PushOptions,
) (kept contracts.PushOptions, inherited contracts.Inheritance, err error) {
	given, declared, err := Of(ctx, profiles, tool, base)
	restated := contracts.PushOptions{Function: asked.Function, Profile: asked.Profile}
	if told := artifact.Inherited(given, restated, artifact.Declared{}, declared); told.Flags() != "" {
		inherited = contracts.Inheritance{From: base.Digest, PushOptions: told}
	}
	return contracts.PushOptions{
		Function: base.Function, Profile: cmp.Or(given.Profile, declared.Profile),
		Hosts: base.Hosts, Packages: base.Packages.Wanted, Secrets: base.Secrets,
	}, inherited, err
}

// OnlyDeclared returns what candidates keep of a base when they inherit nothing.
func OnlyDeclared(base contracts.Artifact) (contracts.PushOptions, error) {
	settings, err := SourceSyntax(language.Of(base.Runtime)).ParseSettings(base.Source)
	kept := Declared(language.Of(base.Runtime), settings).PushOptions
	kept.Profile = cmp.Or(kept.Profile, contracts.DefaultProfile)
	return kept, err
}
