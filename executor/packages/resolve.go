package packages

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/internal/packagestore"
)

// builtIn is the module that every tool has. A package of that name in an index may be anyone's.
const builtIn = "qilbee"

// Resolve locks the newest versions in the index that satisfy wanted. With nothing
// wanted but builtIn, it gives the zero value, and needs no uv. Either way, it refuses
// a requiresPython that the interpreter does not meet.
func (s *Store) Resolve(ctx context.Context, wanted []string, requiresPython string) (contracts.Packages, error) {
	if err := CheckRequirements(wanted); err != nil {
		return contracts.Packages{}, err
	}
	needed := slices.DeleteFunc(slices.Clone(wanted), isBuiltIn)
	if err := s.checkPython(ctx, requiresPython); err != nil || len(needed) == 0 {
		return contracts.Packages{}, err
	}
	// The resolver favours what it reads first, and the order of declaring must not matter.
	input := strings.Join(slices.Sorted(slices.Values(needed)), "\n")
	var output string
	err := s.query(ctx, packagestore.ResolveTimeout, func(ctx context.Context, scratch string) (err error) {
		output, err = s.compile(ctx, scratch, input, resolveFault, "--generate-hashes", "--no-header", "--no-annotate")
		return err
	})
	if err != nil {
		return contracts.Packages{}, err
	}
	// It is empty when markers rule out every requirement.
	lock := canonicalLock(output)
	if lock != "" {
		if err := checkLock(lock); err != nil {
			return contracts.Packages{}, err
		}
	}
	return contracts.Packages{Wanted: slices.Clone(wanted), Lock: lock}, nil
}

// isBuiltIn takes a requirement that has been checked.
func isBuiltIn(requirement string) bool {
	return lockName(requirementForm.FindStringSubmatch(requirement)[1]) == builtIn
}

// compile resolves requirements, and leaves builtIn out even if another package needs it.
func (s *Store) compile(
	ctx context.Context, scratch, requirements string, explain func(stderr string) error, flags ...string,
) (string, error) {
	const excludes = "excludes.txt"
	if err := os.WriteFile(filepath.Join(scratch, excludes), []byte(builtIn), 0o600); err != nil {
		return "", err
	}
	c := command{Dir: scratch, Input: requirements, Arguments: append([]string{"compile", "-"}, flags...)}
	// An older uv would refuse the flag. It ignores the variable, so canonicalLock drops what it has chosen.
	c.Environment = []string{"UV_EXCLUDE=" + excludes}
	return s.uv(ctx, c, explain)
}
