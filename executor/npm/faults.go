package npm

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"regexp"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/internal/packagestore"
	"github.com/qilbee-tools/platform/internal/jssource"
)

// failure is what npm, or the guard, reports. npm's prose may name the registry, so only these parts of it are shown.
type failure struct {
	Code, Summary, Detail string
	// Package is from the guard.
	Package string
}

const quotedRequirement = `(` + jssource.NamePattern + `)@[\w .^~<>=*|+-]*`

var (
	missingPackage = regexp.MustCompile(`'` + quotedRequirement + `' (?:is not in|could not be found)`)
	missingVersion = regexp.MustCompile(`found for (` + quotedRequirement + `)\.|available for (\S+)`)
	otherPlatform  = regexp.MustCompile(`platform for (\S+):`)
	conflictLine   = regexp.MustCompile(`(?m)^(?:Found: |peer\w* )` + jssource.NamePattern + `@.*`)
	unreachable    = regexp.MustCompile(`^E(?:CONN|NOTFOUND|AI_|HOST|NET|PIPE|PROXY|5\d\d|429)|TIMEOUT|TIMEDOUT|SOCKET`)
	untrusted      = regexp.MustCompile(`CERT|SIGNATURE|SSL|TLS`)
)

func readFailure(stdout, stderr string) failure {
	var report struct{ Error failure }
	if err := json.NewDecoder(strings.NewReader(stdout)).Decode(&report); err != nil {
		return failure{Summary: stderr}
	}
	return report.Error
}

// find gives the first group that a pattern fills.
func (f failure) find(pattern *regexp.Regexp) string {
	if found := pattern.FindStringSubmatch(f.Summary + "\n" + f.Detail); found != nil {
		return cmp.Or(found[1:]...)
	}
	return cmp.Or(f.Package, "a package")
}

// explain says who can do what about a failure. A package that is missing from a lock is not its author's fault.
func (f failure) explain(locked bool) error {
	if err := f.authorFault(locked); err != nil {
		return err
	}
	slog.Warn("npm failed", "code", f.Code, "package", f.Package, "output", packagestore.Redact(f.Summary))
	switch name := cmp.Or(f.Package, "a package"); {
	case f.Code == "E401" || f.Code == "E403" || f.Code == "ENEEDAUTH":
		const format = "the registry refused it %s: its operator should check npm's credentials"
		return contracts.Unavailable.Errorf(format, name)
	case unreachable.MatchString(f.Code):
		return contracts.Unavailable.Errorf("it cannot reach its registry: try again, or have its operator check " +
			"npm's registry and proxy")
	case untrusted.MatchString(f.Code):
		return contracts.Unavailable.Errorf("it does not trust its registry: have its operator check npm's cafile")
	case f.Code == "EINTEGRITY":
		const format = "the registry's archive of %s does not have the hash that was locked: " +
			"have the operator restore it, or push the tool again"
		return contracts.Unavailable.Errorf(format, name)
	case strings.HasPrefix(f.Code, "TAR_") || strings.HasPrefix(f.Code, "Z_"):
		// npm unpacks as it downloads, so this may come before it has seen that the hash is wrong.
		const format = "the registry sent a damaged archive of %s: try again, or choose another version"
		return contracts.Unavailable.Errorf(format, name)
	case f.Code == "E404" || f.Code == "ETARGET":
		const format = "the registry no longer has %s as it was locked: have the operator restore it, " +
			"or push the tool again"
		return contracts.Unavailable.Errorf(format, name)
	}
	return contracts.Unavailable.Errorf("npm failed with %.40q: the executor's log has more", f.Code)
}

func (f failure) authorFault(locked bool) error {
	switch {
	case f.Code == "ENOTREGISTRY" || f.Code == "EUNSUPPORTEDPROTOCOL" || strings.HasPrefix(f.Code, "EALLOW"):
		return notInRegistry("a package", cmp.Or(f.Package, "another"))
	case f.Code == "EBADPLATFORM":
		const format = "%.100s is not for the executor's system or processor: choose another package"
		return contracts.InvalidSource.Errorf(format, f.find(otherPlatform))
	case locked:
		return nil
	case f.Code == "E404":
		const format = "the registry has no package %.100s: check its spelling, and start the path of a file with ./"
		return contracts.InvalidSource.Errorf(format, f.find(missingPackage))
	case f.Code == "ETARGET" || f.Code == "ENOVERSIONS":
		const format = "the registry has no version that satisfies %.200s: loosen the range"
		return contracts.InvalidSource.Errorf(format, f.find(missingVersion))
	case f.Code == "EINVALIDTAGNAME" || f.Code == "EINVALIDPACKAGENAME":
		return contracts.InvalidSource.Errorf("a requirement is malformed: %s", packagestore.Redact(f.Summary))
	case f.Code == "ERESOLVE":
		conflict := strings.Join(conflictLine.FindAllString(f.Detail, 4), "; ")
		const format = "no versions satisfy the requirements: loosen or remove one. %s"
		return contracts.InvalidSource.Errorf(format, packagestore.Redact(conflict))
	}
	return nil
}

func notInRegistry(dependent, name string) error {
	const format = "%s needs %.100s from a Git repository, a URL or a path, and only the registry is used: " +
		"choose another package or version"
	return contracts.InvalidSource.Errorf(format, dependent, name)
}

// refusal gives every error that is not the author's one code.
func refusal(err error) error {
	if contracts.IsAny(err, contracts.InvalidSource, contracts.LimitExceeded) {
		return err
	}
	return contracts.PackagesUnavailable.Errorf("the executor cannot get the tool's packages: %v", err)
}
