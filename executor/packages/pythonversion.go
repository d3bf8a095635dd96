package packages

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

// pythonClause ignores a pre-release's suffix, as installers do for requires-python.
var pythonClause = regexp.MustCompile(
	`^ *(===?|[~!<>]=|[<>]) *(\d{1,4}(?:\.\d{1,4}){0,2})(?:(\.\*)|(?:a|b|rc|\.dev)\d+)? *$`,
)

// checkPython refuses a requires-python that the interpreter does not meet. uv is not needed for it.
func (s *Store) checkPython(ctx context.Context, requires string) error {
	if requires == "" {
		return nil
	}
	const printVersion = `import sys; print(*sys.version_info[:3], sep=".", end="")`
	version, _, err := command{Dir: "/", Arguments: []string{"-I", "-S", "-c", printVersion}}.Run(ctx, s.interpreter)
	if err != nil {
		return fmt.Errorf("ask Python for its version: %w", err)
	}
	met, err := satisfies(version, requires)
	if err == nil && !met {
		const format = "requires-python is %q, and the executor has Python %s: loosen it, " +
			"or choose a profile with another Python"
		return contracts.InvalidSource.Errorf(format, requires, version)
	}
	return err
}

// satisfies reports whether a version like 3.11.2 meets a PEP 440 specifier set.
func satisfies(version, specifiers string) (bool, error) {
	have, met := numbers(version), true
	for clause := range strings.SplitSeq(specifiers, ",") {
		found := pythonClause.FindStringSubmatch(clause)
		if found == nil || (found[3] != "" && found[1] != "==" && found[1] != "!=") ||
			(found[1] == "~=" && !strings.Contains(found[2], ".")) {
			const format = `requires-python cannot be %.60q: write it like ">=3.10"`
			return false, contracts.InvalidSource.Errorf(format, specifiers)
		}
		want := numbers(found[2])
		order := slices.Compare(have, slices.Concat(want, []int{0, 0})[:3])
		if found[3] != "" {
			order = slices.Compare(have[:len(want)], want)
		}
		series := want[:len(want)-1]
		met = met && map[string]bool{
			"==": order == 0, "===": order == 0, "!=": order != 0,
			"<": order < 0, "<=": order <= 0, ">": order > 0, ">=": order >= 0,
			"~=": order >= 0 && slices.Equal(have[:len(series)], series),
		}[found[1]]
	}
	return met, nil
}

func numbers(version string) (parts []int) {
	for part := range strings.SplitSeq(version, ".") {
		number, _ := strconv.Atoi(part)
		parts = append(parts, number)
	}
	return parts
}
