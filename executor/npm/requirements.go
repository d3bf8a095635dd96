package npm

import (
	"cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/jssource"
)

const anyVersion = "*"

// parseRequirements gives the range of each package, as a package.json does. It leaves out Qilbee's own module.
func parseRequirements(wanted []string) (map[string]string, error) {
	if err := jssource.CheckRequirements(wanted); err != nil {
		return nil, err
	}
	ranges := map[string]string{}
	for _, requirement := range wanted {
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
