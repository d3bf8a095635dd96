package npm

import (
	"cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/jssource"
)

const (
	maxRequirements = 64
	anyVersion      = "*"
)

// parseRequirements gives the range of each package, as a package.json does. It leaves out Qilbee's own module.
func parseRequirements(wanted []string) (map[string]string, error) {
	if len(wanted) > maxRequirements {
		const format = "%d packages are declared, and the limit is %d: name only those that the tool imports"
		return nil, contracts.InvalidSource.Errorf(format, len(wanted), maxRequirements)
	}
	ranges := map[string]string{}
	for _, requirement := range wanted {
		if err := jssource.CheckRequirement(requirement); err != nil {
			return nil, err
		}
		name, versions := jssource.SplitRequirement(requirement)
		switch earlier := cmp.Or(ranges[name], anyVersion); {
		case earlier == anyVersion:
			ranges[name] = cmp.Or(versions, anyVersion)
		case versions != "" && versions != anyVersion && versions != earlier:
			const format = "%s is wanted both at %q and at %q: remove one"
			return nil, contracts.InvalidSource.Errorf(format, name, earlier, versions)
		}
	}
	delete(ranges, jssource.BuiltIn)
	return ranges, nil
}
