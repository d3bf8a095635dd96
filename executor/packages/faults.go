package packages

import (
	"regexp"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/internal/packagestore"
)

// uv tells its failures apart only in prose. The tests hold these to the pinned release.
var (
	indexRefused     = regexp.MustCompile(`\b40[13] (Unauthorized|Forbidden)`)
	indexUnreachable = regexp.MustCompile(`(?i)failed to fetch|error sending request|request failed|network timeout`)
	unknownPackage   = regexp.MustCompile(`(\S+) was not found in the package registry`)
	noWheel          = regexp.MustCompile(`no usable wheels|no wheels with a matching`)
	wheelHint        = regexp.MustCompile(
		"hint: [^\n]*?(?:[Ww]heels (?:are required |are available )?for) `([\\w.-]+)`",
	)
	unsatisfiable  = regexp.MustCompile(`(?s)No solution found[^\n]*\n(.*)`)
	needsURL       = regexp.MustCompile("Package `([\\w.-]+)` was included as a URL dependency")
	badRequirement = regexp.MustCompile(`Couldn't parse requirement`)
	badWheel       = regexp.MustCompile(`The wheel is invalid|Failed to (extract|unzip)`)
	changedWheel   = regexp.MustCompile("Hash mismatch for `([^`/]+)`")
)

// reasoning is the resolver's proof, without its hints, which name uv's own flags.
func reasoning(stderr string) string {
	if found := unsatisfiable.FindStringSubmatch(stderr); found != nil {
		stderr = found[1]
	}
	stderr, _, _ = strings.Cut(stderr, "hint:")
	return packagestore.Redact(strings.NewReplacer("cause: ", "", "error: ", "", "╰─▶", "").Replace(stderr))
}

// indexFault is nil unless the index is at fault. uv takes a refusal for a missing package, so this is asked first.
func indexFault(stderr string) error {
	switch {
	case indexRefused.MatchString(stderr):
		return contracts.Unavailable.Retryf("the package index refused the executor: " +
			"its operator should check the index's credentials")
	case indexUnreachable.MatchString(stderr):
		return contracts.Unavailable.Retryf("the executor cannot reach its package index: " +
			"try again, or have its operator check --index and --ca-file")
	}
	return nil
}

func resolveFault(stderr string) error {
	if err := indexFault(stderr); err != nil {
		return err
	}
	if found := unknownPackage.FindStringSubmatch(stderr); found != nil {
		const format = "the package index has no package %s: check its spelling, " +
			"and give the name that it is installed by, which may not be the one that is imported"
		return contracts.InvalidSource.Errorf(format, found[1])
	}
	if found := needsURL.FindStringSubmatch(stderr); found != nil {
		const format = "a package needs %s from a URL, and only the index is used: choose another package or version"
		return contracts.InvalidSource.Errorf(format, found[1])
	}
	switch {
	case noWheel.MatchString(stderr):
		const format = "a package has no wheel for the executor's Python, and nothing is built from source: " +
			"choose a version or a package that has one. %s"
		return contracts.InvalidSource.Errorf(format, reasoning(stderr))
	case unsatisfiable.MatchString(stderr):
		const format = "no versions satisfy the requirements: loosen or remove one. %s"
		return contracts.InvalidSource.Errorf(format, reasoning(stderr))
	case badRequirement.MatchString(stderr):
		const format = "a requirement is malformed: %s. %s"
		return contracts.InvalidSource.Errorf(format, requirementAdvice, reasoning(stderr))
	}
	return otherFault(stderr)
}

func installFault(stderr string) error {
	if found := changedWheel.FindStringSubmatch(stderr); found != nil {
		const format = "the index's wheel of %s does not have the hash that was locked: " +
			"have the operator restore it, or push the tool again"
		return contracts.Unavailable.Errorf(format, found[1])
	}
	if err := indexFault(stderr); err != nil {
		return err
	}
	if unsatisfiable.MatchString(stderr) {
		const format = "the index no longer has a locked wheel: have the operator restore it, " +
			"or push the tool again. %s"
		return contracts.Unavailable.Errorf(format, reasoning(stderr))
	}
	return otherFault(stderr)
}

func otherFault(stderr string) error {
	if badWheel.MatchString(stderr) {
		return contracts.InvalidSource.Errorf("a wheel is damaged: choose another version. %s", reasoning(stderr))
	}
	return contracts.Unavailable.Retryf("uv failed on the executor: %s", reasoning(stderr))
}
