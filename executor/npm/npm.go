// Package npm chooses, locks and installs the packages of Node.js tools. It runs none of their code.
//
// Errors are contracts.InvalidSource for what a tool's author must change, contracts.LimitExceeded for packages that
// are too large, and contracts.PackagesUnavailable for all else.
package npm

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/internal/packagestore"
)

// Config says where packages come from, and where they are kept. The registry, its credentials and its authorities
// are npm's own settings, from this process's environment and the user's or the machine's npmrc.
type Config struct {
	// Dir belongs to one Store at a time. By default it is a new temporary folder.
	Dir string
	// MaxBytes bounds each lock's packages, and all of them together but for those in use. By default it is 5 GiB.
	MaxBytes int64
	// Environment adds to npm's, with variables like npm_config_registry=URL or HTTPS_PROXY=URL.
	Environment []string
}

// Store keeps installed packages, by their lock. It is safe for concurrent use.
type Store struct {
	node        string
	environment []string
	installed   *packagestore.Store
}

// Open prepares a store for the Node.js at a path. It needs neither npm nor a registry until a package is asked for.
func Open(config Config, node string) (_ *Store, err error) {
	s := &Store{node: node, environment: config.Environment}
	s.installed, err = packagestore.Open(packagestore.Config{
		Dir: config.Dir, MaxBytes: config.MaxBytes, Identity: "npm " + runtime.GOARCH + "\n", Build: s.build,
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Resolve locks requirements such as zod, zod@^4 or @scope/name@1.2.3. None give an empty lock.
func (s *Store) Resolve(ctx context.Context, wanted []string) (contracts.Packages, error) {
	ranges, err := parseRequirements(wanted)
	if err != nil || len(ranges) == 0 {
		return contracts.Packages{}, err
	}
	var written []byte
	err = s.installed.Query(ctx, packagestore.ResolveTimeout, func(ctx context.Context, scratch string) (err error) {
		if err := s.run(ctx, scratch, project{ranges: ranges}, "install", "--package-lock-only"); err != nil {
			return err
		}
		written, err = os.ReadFile(filepath.Join(scratch, projectDir, lockFile))
		return err
	})
	if err != nil {
		return contracts.Packages{}, refusal(err)
	}
	locked, err := parseLock(written)
	if err != nil {
		return contracts.Packages{}, err
	}
	return contracts.Packages{Wanted: slices.Clone(wanted), Lock: string(locked.text())}, nil
}

// Acquire installs a lock unless it is there, and keeps it until release. The folder holds node_modules, and any
// user can read it. An empty lock has no folder. An installation goes on when ctx ends, for others to use.
//
// The lock is what Resolve gave, or any package-lock.json of version 3 that has only registry packages.
func (s *Store) Acquire(ctx context.Context, lock string) (folder string, release func(), err error) {
	if lock == "" {
		return "", func() {}, nil
	}
	if folder, release, err = s.installed.Acquire(ctx, lock); err != nil {
		return "", nil, refusal(err)
	}
	return folder, release, nil
}

func (s *Store) build(ctx context.Context, text string, target packagestore.Target) (size int64, err error) {
	locked, err := parseLock([]byte(text))
	if err != nil {
		return 0, err
	}
	return target.Install(ctx, func(ctx context.Context, scratch, folder string) error {
		if err := s.run(ctx, scratch, project{locked.Packages[""].Dependencies, locked.text()}, "ci"); err != nil {
			return err
		}
		// npm's record of what it installed has the registry's address.
		modules := filepath.Join(scratch, projectDir, "node_modules")
		if err := os.RemoveAll(filepath.Join(modules, "."+lockFile)); err != nil {
			return err
		}
		if err := os.Mkdir(folder, 0o700); err != nil {
			return err
		}
		return os.Rename(modules, filepath.Join(folder, "node_modules"))
	}, nil)
}
