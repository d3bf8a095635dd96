package pushoptions

import (
	"regexp"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
)

var packageName = regexp.MustCompile(`[\w.-]+`)

// CheckDeclared keeps a development's candidate from declaring more than its request named,
// or else a model would choose what gets installed, and where it runs.
func CheckDeclared(push contracts.PushRequest) error {
	push, err := artifact.Clean(push) // to read the lines that an executor will
	if err != nil {
		return err
	}
	declared, err := SourceSyntax().ParseSettings(push.Source)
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
	for _, wanted := range declared.Dependencies {
		allows := func(named string) bool {
			return wanted == named || strings.EqualFold(wanted, packageName.FindString(named))
		}
		if !slices.ContainsFunc(push.Packages, allows) {
			return contracts.InvalidSource.Errorf(
				"the script block asks for the package %q, and the request named only %q: remove it", wanted,
				push.Packages,
			)
		}
	}
	return nil
}
