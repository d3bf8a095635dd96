// Package npm chooses, locks and installs the packages of Node.js tools. It runs none of their code.
package npm

import (
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
)

// Config says where packages come from, and where they are kept.
type Config struct {
	Dir string
}

// Store keeps installed packages, by their lock. It is safe for concurrent use.
type Store struct{}

// Open prepares a store for the Node.js at a path. It needs neither npm nor a registry until a package is asked for.
func Open(config Config, node string) (*Store, error) { return &Store{}, nil }

// Resolve locks requirements such as zod, zod@^4 or @scope/name@1.2.3. None give an empty lock.
func (s *Store) Resolve(ctx context.Context, wanted []string) (contracts.Packages, error) {
	return contracts.Packages{}, errors.ErrUnsupported
}

// Acquire installs a lock unless it is there, and keeps it until release. The folder holds node_modules, and any
// user can read it. An empty lock has no folder.
func (s *Store) Acquire(ctx context.Context, lock string) (folder string, release func(), err error) {
	return "", nil, errors.ErrUnsupported
}
