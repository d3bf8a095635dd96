package artifact

import (
	"cmp"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// Declared is what a source says of the options that a push can also give.
type Declared struct {
	contracts.PushOptions
	// Language is the source's. It is zero if there is no source.
	Language language.Language
	// StatesHosts and StatesSecrets are also true of an empty list.
	StatesHosts, StatesSecrets bool
}

// Inherited is what a push keeps of an earlier one's options: each kind that neither it nor its source
// restates. A source's dependencies restate only the packages that they name, since a push adds to them.
func Inherited(earlier, given contracts.PushOptions, declared, declaredBefore Declared) contracts.PushOptions {
	var kept contracts.PushOptions
	if declared.Language.ID != "" && declared.Language.ID != declaredBefore.Language.ID {
		// Another language's package of the same name is somebody else's code.
		earlier.Function, earlier.Packages = "", nil
	}
	if given.Function == "" {
		kept.Function = earlier.Function
	}
	if given.Profile == "" && declared.Profile == "" {
		kept.Profile = earlier.Profile
	}
	if len(given.Hosts) == 0 && !declared.StatesHosts {
		kept.Hosts = earlier.Hosts
	}
	if len(given.Secrets) == 0 && !declared.StatesSecrets {
		kept.Secrets = earlier.Secrets
	}
	if len(given.Packages) == 0 {
		// A requirement that the earlier source had too stood beside the option, and replaces nothing.
		restated := Without(declared.Packages, declaredBefore.Packages)
		kept.Packages = withoutPackages(declared.Language.PackageName, earlier.Packages, restated)
	}
	return kept
}

// Dropped is what a push loses of an earlier one's options because its source states their key.
// It leaves out each kind that the push itself gives, since its author knows of that change.
func Dropped(earlier, given contracts.PushOptions, declared Declared) contracts.PushOptions {
	var lost contracts.PushOptions
	if given.Profile == "" && declared.Profile != "" && declared.Profile != earlier.Profile {
		lost.Profile = earlier.Profile
	}
	if len(given.Hosts) == 0 && declared.StatesHosts {
		lost.Hosts = Without(earlier.Hosts, declared.Hosts)
	}
	if len(given.Secrets) == 0 && declared.StatesSecrets {
		lost.Secrets = Without(earlier.Secrets, declared.Secrets)
	}
	return lost
}

// Combine joins two pushes' options. The first one's function and profile win.
func Combine(a, b contracts.PushOptions) contracts.PushOptions {
	return contracts.PushOptions{
		Function: cmp.Or(a.Function, b.Function), Profile: cmp.Or(a.Profile, b.Profile),
		Hosts: contracts.Union(a.Hosts, b.Hosts), Secrets: contracts.Union(a.Secrets, b.Secrets),
		Packages: contracts.Union(a.Packages, b.Packages),
	}
}

// withoutPackages leaves out each requirement whose package one of the others names.
func withoutPackages(name func(requirement string) string, requirements, others []string) (left []string) {
	for _, requirement := range requirements {
		if !slices.ContainsFunc(others, func(other string) bool { return name(other) == name(requirement) }) {
			left = append(left, requirement)
		}
	}
	return left
}

// Undeclared works out the options of an artifact that has no record of them: all that it has, and that
// neither its source nor its named profile explains. The profile's own name is left to the caller.
func Undeclared(a contracts.Artifact, declared Declared, profileHosts []string) contracts.PushOptions {
	l := language.Of(a.Runtime)
	options := contracts.PushOptions{
		Hosts:   Without(a.Hosts, slices.Concat(declared.Hosts, profileHosts)),
		Secrets: Without(a.Secrets, declared.Secrets),
		Packages: Without(
			a.Packages.Wanted,
			slices.Concat(declared.Packages, l.Requirements(a.Source, a.Modules, nil)),
		),
	}
	if a.Function != l.DefaultFunction(a.Tool, a.Source) {
		options.Function = a.Function
	}
	return options
}

// Without leaves the others out of a list.
func Without(names, others []string) []string {
	isOther := func(name string) bool { return slices.Contains(others, name) }
	return contracts.Union(slices.DeleteFunc(slices.Clone(names), isOther))
}

// LockFits reports whether an artifact's lock is one for these requirements on this runtime.
func LockFits(a contracts.Artifact, wanted []string, runtime contracts.Runtime) bool {
	return a.Packages.Lock != "" && slices.Equal(a.Packages.Wanted, wanted) && shareLocks(a.Runtime, runtime)
}
