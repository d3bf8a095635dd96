package jssource

import (
	"regexp"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

// BuiltIn is the module that every tool has. A package of that name in a registry may be anyone's.
const BuiltIn = "qilbee"

const (
	maxRequirements     = 64
	maxRequirementBytes = 256
	requirementAdvice   = `give a name with an optional range, like "zod", "zod@^4" or "@scope/name@1.2.3"`

	// NamePattern matches a package's name, which cannot be read as a flag or a path.
	NamePattern = `(?:@[A-Za-z0-9][\w.-]*/[\w-]|[A-Za-z0-9])[\w.-]*`
)

var (
	nameForm = regexp.MustCompile(`^` + NamePattern + `$`)
	// rangeForm is a range or a tag, perhaps of a package under another name. It has no URL and no path.
	rangeForm = regexp.MustCompile(`^(?:npm:` + NamePattern + `(?:@|$))?(?: *[\w^~<>=*|][\w .^~<>=*|+-]*)?$`)
	// archiveName matches what npm would take for a file.
	archiveName = regexp.MustCompile(`(?i)\.(?:tgz|tar|tar.gz)(?:@| *$)`)
)

// IsRegistryRange reports whether what a package.json gives for a dependency is found in the registry.
func IsRegistryRange(text string) bool {
	return rangeForm.MatchString(text) && !archiveName.MatchString(text)
}

// IsPackageName reports whether a registry could have a package of that name.
func IsPackageName(name string) bool {
	return nameForm.MatchString(name) && !archiveName.MatchString(name)
}

// SplitRequirement parts NAME@RANGE. The range is empty if there is none.
func SplitRequirement(requirement string) (name, versions string) {
	if at := strings.IndexByte(requirement[min(1, len(requirement)):], '@') + 1; at > 0 {
		return requirement[:at], requirement[at+1:]
	}
	return requirement, ""
}

// CheckRequirement refuses what no registry could resolve. It does not quote what might hold a password.
func CheckRequirement(requirement string) error {
	const elsewhere = "%s names a Git repository, a URL or a path, and packages come only from the executor's " +
		"registry: %s"
	switch name, versions := SplitRequirement(requirement); {
	case len(requirement) > maxRequirementBytes:
		const format = "a requirement is over %d bytes long: %s"
		return contracts.InvalidSource.Errorf(format, maxRequirementBytes, requirementAdvice)
	case IsPackageName(name) && IsRegistryRange(versions):
		return nil
	case IsPackageName(name):
		return contracts.InvalidSource.Errorf(elsewhere, "the requirement of "+name, requirementAdvice)
	case strings.ContainsAny(requirement, `:/\`):
		return contracts.InvalidSource.Errorf(elsewhere, "a requirement", requirementAdvice)
	}
	return contracts.InvalidSource.Errorf("%q is not a requirement: %s", requirement, requirementAdvice)
}

// CheckRequirements refuses a list that no registry could resolve, without asking one.
func CheckRequirements(wanted []string) error {
	if len(wanted) > maxRequirements {
		const format = "%d packages are declared or imported, and the limit is %d: use fewer"
		return contracts.InvalidSource.Errorf(format, len(wanted), maxRequirements)
	}
	for _, requirement := range wanted {
		if err := CheckRequirement(requirement); err != nil {
			return err
		}
	}
	return nil
}
