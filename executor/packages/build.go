package packages

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/qilbee-tools/platform/executor/internal/packagestore"
)

// siteDir is the part of an environment that holds its packages.
const siteDir = "site-packages"

// compileBytecode parses sources and imports none. What it writes depends on
// neither the folder nor the time, and a file that does not compile is left to fail at import.
const compileBytecode = `
import compileall, py_compile, resource, sys
if resource.getrlimit(resource.RLIMIT_AS)[1] == resource.RLIM_INFINITY:
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
compileall.compile_dir(sys.argv[1], ddir="site-packages", force=True, quiet=2, invalidation_mode=mode)
`

// Acquire returns the site-packages folder of a lock, which it builds if need be.
// The folder stays until release is called, and must not be written to. A build
// goes on when ctx ends, for others to use. One that is built is returned even then.
func (s *Store) Acquire(ctx context.Context, lock string) (dir string, release func(), err error) {
	if dir, release, err = s.environments.Acquire(ctx, lock); err != nil {
		return "", nil, err
	}
	return filepath.Join(dir, siteDir), release, nil
}

func (s *Store) build(ctx context.Context, lock string, target packagestore.Target) (size int64, err error) {
	if err := checkLock(lock); err != nil {
		return 0, err
	}
	if err := s.checkUV(); err != nil {
		return 0, err
	}
	// The packages that may be preloaded are an environment of their own too, whose files this one reuses.
	shared, own := s.Split(lock, nil)
	var sharedSite string
	if shared == "" || own == "" {
		own = lock
	} else {
		var release func()
		if sharedSite, release, err = s.Acquire(ctx, shared); err != nil {
			return 0, err
		}
		defer release()
	}
	install := func(ctx context.Context, scratch, folder string) error {
		return s.install(ctx, scratch, own, filepath.Join(folder, siteDir))
	}
	share := func(folder string) error { return linkFiles(sharedSite, filepath.Join(folder, siteDir)) }
	return target.Install(ctx, install, share)
}

func (s *Store) install(ctx context.Context, scratch, lock, site string) error {
	arguments := []string{
		"install", "--requirements", "-", "--target", site, "--require-hashes", "--no-deps", "--link-mode", "hardlink",
	}
	if _, err := s.uv(ctx, command{Dir: scratch, Input: lock, Arguments: arguments}, installFault); err != nil {
		return err
	}
	// With the cache goes each file's second name.
	if err := os.RemoveAll(filepath.Join(scratch, uvCacheDir)); err != nil {
		return err
	}
	// Not uv's --compile-bytecode: these flags keep every .pth file and package off the path.
	compile := command{Dir: scratch, Arguments: []string{"-I", "-S", "-B", "-W", "ignore", "-c", compileBytecode, site}}
	if _, stderr, err := compile.Run(ctx, s.interpreter); err != nil {
		return fmt.Errorf("compile the packages: %w: %s", err, packagestore.Redact(stderr))
	}
	return nil
}

// linkFiles gives each file of one folder, if there is one, a name in another, in place of whatever has that name.
// It comes after the installation, which therefore cannot write to those files.
func linkFiles(from, to string) error {
	if from == "" {
		return nil
	}
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := filepath.Join(to, name)
		if existing, err := os.Lstat(target); err == nil {
			if existing.IsDir() && entry.IsDir() {
				return nil
			}
			if err := os.RemoveAll(target); err != nil {
				return err
			}
		}
		if entry.IsDir() {
			return os.Mkdir(target, 0o700)
		}
		return os.Link(filepath.Join(from, name), target)
	})
}
