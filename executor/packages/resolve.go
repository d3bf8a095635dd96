package packages

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

const resolveTimeout = 2 * time.Minute

// Resolve locks the newest versions in the index that satisfy wanted. With
// nothing wanted it gives the zero value, and needs no uv. Either way, it refuses
// a requiresPython that the interpreter does not meet.
func (s *Store) Resolve(ctx context.Context, wanted []string, requiresPython string) (contracts.Packages, error) {
	if err := CheckRequirements(wanted); err != nil {
		return contracts.Packages{}, err
	}
	if err := s.checkPython(ctx, requiresPython); err != nil || len(wanted) == 0 {
		return contracts.Packages{}, err
	}
	// The resolver favours what it reads first, and the order of declaring must not matter.
	input := strings.Join(slices.Sorted(slices.Values(wanted)), "\n")
	var output string
	err := s.work(ctx, s.resolving, resolveTimeout, func(ctx context.Context, scratch string) (err error) {
		arguments := []string{"compile", "-", "--generate-hashes", "--no-header", "--no-annotate"}
		output, err = s.uv(ctx, command{dir: scratch, input: input, arguments: arguments}, resolveFault)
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
