package packages

import (
	"regexp"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

const (
	maxRequirements     = 64
	maxRequirementBytes = 256
	maxLockedPackages   = 256
	maxLockBytes        = 512 << 10

	requirementAdvice = `give a name with optional extras, versions and markers, like "pandas[excel]>=2,<3"`
)

// These are the part of PEP 508 that cannot name a URL, a path, an option or a variable.
const (
	namePattern      = `[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?`
	extrasPattern    = `\[ *` + namePattern + `(?: *, *` + namePattern + `)* *\]`
	specifierPattern = `(?:===?|[~!<>]=|[<>]) *v?\d[\w.*+!-]*`
	versionsPattern  = specifierPattern + `(?: *, *` + specifierPattern + `)*`
	markerPattern    = `(?:[a-z_ ()<>=!~]|'[\w .,*+-]*'|"[\w .,*+-]*")+`
)

var (
	requirementForm = regexp.MustCompile(`^ *(` + namePattern + `) *(?:` + extrasPattern + `)? *(?:` +
		versionsPattern + `|\( *` + versionsPattern + ` *\))? *(?:;` + markerPattern + `)?$`)
	lockLineForm = regexp.MustCompile(
		`^(` + namePattern + `)==\d[a-z\d.+!]*(?: --hash=sha(?:256|384|512):[a-f\d]{64,128})+\n$`,
	)
	// archiveName matches the names that uv would take for files.
	archiveName = regexp.MustCompile(`(?i)\.(whl|zip|tar|tgz|tbz|txz|tlz|tar\.\w+)$`)
)

// namesPackage reports whether text has a form, whose first group is a package's name.
func namesPackage(form *regexp.Regexp, text string) bool {
	found := form.FindStringSubmatch(text)
	return found != nil && !archiveName.MatchString(found[1])
}

// CheckRequirements refuses a list that no index could resolve, without asking one.
func CheckRequirements(wanted []string) error {
	if len(wanted) > maxRequirements {
		const format = "%d packages are declared, and the limit is %d: name only those that the tool imports"
		return contracts.InvalidSource.Errorf(format, len(wanted), maxRequirements)
	}
	for _, requirement := range wanted {
		if err := checkRequirement(requirement); err != nil {
			return err
		}
	}
	return nil
}

// checkRequirement does not quote what might hold a password.
func checkRequirement(requirement string) error {
	switch {
	case len(requirement) > maxRequirementBytes:
		const format = "a requirement is over %d bytes long: %s"
		return contracts.InvalidSource.Errorf(format, maxRequirementBytes, requirementAdvice)
	case strings.ContainsAny(requirement, "@/\\"):
		const format = "a requirement names a URL or a path, and packages come only from the executor's index: %s"
		return contracts.InvalidSource.Errorf(format, requirementAdvice)
	case !namesPackage(requirementForm, requirement) || strings.Contains(requirement, " -"):
		return contracts.InvalidSource.Errorf("%q is not a requirement: %s", requirement, requirementAdvice)
	}
	return nil
}

// canonicalLock puts each package on a line, and sorts the lines and their
// hashes, so that a lock does not depend on how a release of uv lays it out. It leaves out builtIn.
func canonicalLock(compiled string) string {
	var lines []string
	for line := range strings.Lines(strings.ReplaceAll(compiled, "\\\n", " ")) {
		if fields := strings.Fields(line); len(fields) > 0 && !strings.HasPrefix(fields[0], builtIn+"==") {
			// An index may offer digests that are too weak to trust.
			fields = slices.DeleteFunc(fields, func(f string) bool { return strings.HasPrefix(f, "--hash=md5:") })
			slices.Sort(fields[min(1, len(fields)):])
			lines = append(lines, strings.Join(slices.Compact(fields), " ")+"\n")
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// checkLock admits only exact versions with hashes. A lock arrives in an artifact, so it is a tenant's text too.
func checkLock(lock string) error {
	if len(lock) > maxLockBytes || strings.Count(lock, "\n") > maxLockedPackages {
		const format = "the lock is over the limit of %d packages or %s: use packages with fewer dependencies"
		return contracts.InvalidSource.Errorf(format, maxLockedPackages, contracts.FormatBytes(maxLockBytes))
	}
	if lock == "" {
		return contracts.InvalidSource.Errorf("the lock names no package: push the tool again")
	}
	for i, line := range slices.Collect(strings.Lines(lock)) {
		if !namesPackage(lockLineForm, line) {
			const format = "line %d of the lock is not NAME==VERSION with SHA-2 hashes: push the tool again, " +
				"with an index that gives them"
			return contracts.InvalidSource.Errorf(format, i+1)
		}
	}
	return nil
}
