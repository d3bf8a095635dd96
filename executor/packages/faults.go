package packages

import (
	"regexp"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

// uv tells its failures apart only in prose. The tests hold these to the pinned release.
var (
	indexRefused     = regexp.MustCompile(`\b40[13] (Unauthorized|Forbidden)`)
	indexUnreachable = regexp.MustCompile(`(?i)failed to fetch|error sending request|request failed|network timeout`)
	unknownPackage   = regexp.MustCompile(`(\S+) was not found in the package registry`)
	noWheel          = regexp.MustCompile(`no usable wheels|no wheels with a matching`)
	unsatisfiable    = regexp.MustCompile(`(?s)No solution found[^\n]*\n(.*)`)
	needsURL         = regexp.MustCompile("Package `([\\w.-]+)` was included as a URL dependency")
	badRequirement   = regexp.MustCompile(`Couldn't parse requirement`)
	badWheel         = regexp.MustCompile(`The wheel is invalid|Failed to (extract|unzip)`)
	changedWheel     = regexp.MustCompile("Hash mismatch for `([^`/]+)`")

	urlOrPath = regexp.MustCompile("\\b\\w+://\\S+|\\B/[^\\s`]+")
)

// redact leaves out where the index is, its password, and the executor's folders.
func redact(complaint string) string {
	const limit = 2000
	text := strings.Join(strings.Fields(urlOrPath.ReplaceAllString(complaint, "…")), " ")
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// reasoning is the resolver's proof, without its hints, which name uv's own flags.
func reasoning(complaint string) string {
	if found := unsatisfiable.FindStringSubmatch(complaint); found != nil {
		complaint = found[1]
	}
	complaint, _, _ = strings.Cut(complaint, "hint:")
	return redact(strings.NewReplacer("cause: ", "", "error: ", "", "╰─▶", "").Replace(complaint))
}

// indexFault is nil unless the index is at fault. uv takes a refusal for a missing package, so this is asked first.
func indexFault(complaint string) error {
	switch {
	case indexRefused.MatchString(complaint):
		return contracts.Unavailable.Retryf(
			"the package index refused the executor: its operator should check the index's credentials",
		)
	case indexUnreachable.MatchString(complaint):
		return contracts.Unavailable.Retryf(
			"the executor cannot reach its package index: try again, or have its operator check --index and --ca-file",
		)
	}
	return nil
}

func resolveFault(complaint string) error {
	if err := indexFault(complaint); err != nil {
		return err
	}
	if found := unknownPackage.FindStringSubmatch(complaint); found != nil {
		return contracts.InvalidSource.Errorf(
			"the package index has no package %s: check its spelling, and give the name that it is installed by, which may not be the one that is imported",
			found[1],
		)
	}
	if found := needsURL.FindStringSubmatch(complaint); found != nil {
		return contracts.InvalidSource.Errorf(
			"a package needs %s from a URL, and only the index is used: choose another package or version",
			found[1],
		)
	}
	switch {
	case noWheel.MatchString(complaint):
		return contracts.InvalidSource.Errorf(
			"a package has no wheel for the executor's Python, and nothing is built from source: choose a version or a package that has one. %s",
			reasoning(complaint),
		)
	case unsatisfiable.MatchString(complaint):
		return contracts.InvalidSource.Errorf(
			"no versions satisfy the requirements: loosen or remove one. %s",
			reasoning(complaint),
		)
	case badRequirement.MatchString(complaint):
		return contracts.InvalidSource.Errorf(
			"a requirement is malformed: %s. %s",
			requirementAdvice,
			reasoning(complaint),
		)
	}
	return otherFault(complaint)
}

func installFault(complaint string) error {
	if found := changedWheel.FindStringSubmatch(complaint); found != nil {
		return contracts.Unavailable.Errorf(
			"the index's wheel of %s does not have the hash that was locked: have the operator restore it, or push the tool again",
			found[1],
		)
	}
	if err := indexFault(complaint); err != nil {
		return err
	}
	if unsatisfiable.MatchString(complaint) {
		return contracts.Unavailable.Errorf(
			"the index no longer has a locked wheel: have the operator restore it, or push the tool again. %s",
			reasoning(complaint),
		)
	}
	return otherFault(complaint)
}

func otherFault(complaint string) error {
	if badWheel.MatchString(complaint) {
		return contracts.InvalidSource.Errorf("a wheel is damaged: choose another version. %s", reasoning(complaint))
	}
	return contracts.Unavailable.Retryf("uv failed on the executor: %s", reasoning(complaint))
}
