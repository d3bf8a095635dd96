package packages

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// heldBackTimeout is short, since a push is sound without the answer.
const heldBackTimeout = 15 * time.Second

// HeldBack has a sentence for each wanted package that was locked at an older version than its
// requirement allows, for want of a wheel. It leaves out what the index does not tell it in time.
func (s *Store) HeldBack(ctx context.Context, locked contracts.Packages) (notes []string) {
	versions := map[string]string{}
	for line := range strings.Lines(locked.Lock) {
		pin, _, _ := strings.Cut(line, " ")
		name, version, _ := strings.Cut(pin, "==")
		versions[name] = version
	}
	requirements := map[string]string{}
	for _, requirement := range locked.Wanted {
		if found := requirementForm.FindStringSubmatch(requirement); found != nil {
			requirements[lockName(found[1])] += requirement + "\n"
		}
	}
	maps.DeleteFunc(requirements, func(name, text string) bool {
		return versions[name] == "" || strings.Contains(text, "=="+versions[name]+"\n")
	})
	if len(requirements) == 0 {
		return nil
	}
	_ = s.query(ctx, heldBackTimeout, func(ctx context.Context, scratch string) error {
		for _, name := range slices.Sorted(maps.Keys(requirements)) {
			lacking := s.lackingWheels(ctx, scratch, requirements[name]+name+">"+versions[name])
			if len(lacking) > 0 {
				notes = append(notes, heldBackNote(name, versions[name], lacking))
			}
		}
		return nil
	})
	return notes
}

// lackingWheels names the packages whose lack of a wheel keeps requirements from being met.
func (s *Store) lackingWheels(ctx context.Context, scratch, requirements string) (names []string) {
	explain := func(stderr string) error {
		for _, found := range wheelHint.FindAllStringSubmatch(stderr, -1) {
			names = append(names, found[1])
		}
		return resolveFault(stderr)
	}
	_, _ = s.compile(ctx, scratch, requirements, explain, "--prerelease", "disallow")
	return contracts.Union(names)
}

func heldBackNote(name, version string, lacking []string) string {
	why := "its newer versions have"
	if others := slices.DeleteFunc(lacking, func(other string) bool { return other == name }); len(others) > 0 {
		why = "its newer versions need " + strings.Join(others, " or ") + ", which has"
	}
	const format = "%s is held back at %s: %s no wheel for the executor's Python, and nothing is built from source"
	return fmt.Sprintf(format, name, version, why)
}
