package packages

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

const buildTimeout = 10 * time.Minute

// compileBytecode parses sources and imports none. What it writes depends on
// neither the folder nor the time, and a file that does not compile is left to fail at import.
const compileBytecode = `
import compileall, py_compile, resource, sys
if resource.getrlimit(resource.RLIMIT_AS)[1] == resource.RLIM_INFINITY:
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
compileall.compile_dir(sys.argv[1], ddir="site-packages", force=True, quiet=2, invalidation_mode=mode)
`

// build installs a lock as the finished environment of a key.
func (s *Store) build(ctx context.Context, key, lock string) (size int64, err error) {
	if err := checkLock(lock); err != nil {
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
	err = s.work(ctx, s.building, buildTimeout, func(ctx context.Context, scratch string) error {
		folder := filepath.Join(scratch, "environment")
		if err := s.install(ctx, scratch, own, filepath.Join(folder, siteDir)); err != nil {
			return err
		}
		size = diskUsage(folder) // the shared files count once, in their own environment
		if err := linkFiles(sharedSite, filepath.Join(folder, siteDir)); err != nil {
			return err
		}
		if diskUsage(folder) > s.config.MaxBytes {
			return s.tooLarge()
		}
		if err := os.WriteFile(filepath.Join(folder, sizeFile), strconv.AppendInt(nil, size, 10), 0o600); err != nil {
			return err
		}
		if err := seal(folder); err != nil {
			return err
		}
		return s.folder.publish(folder, key)
	})
	return size, err
}

func (s *Store) install(ctx context.Context, scratch, lock, site string) error {
	arguments := []string{
		"install", "--requirements", "-", "--target", site, "--require-hashes", "--no-deps", "--link-mode", "hardlink",
	}
	if _, err := s.uv(ctx, command{dir: scratch, input: lock, arguments: arguments}, installFault); err != nil {
		return err
	}
	// With the cache goes each file's second name.
	if err := os.RemoveAll(filepath.Join(scratch, uvCacheDir)); err != nil {
		return err
	}
	// Not uv's --compile-bytecode: these flags keep every .pth file and package off the path.
	compile := command{dir: scratch, arguments: []string{"-I", "-S", "-B", "-W", "ignore", "-c", compileBytecode, site}}
	if _, stderr, err := compile.run(ctx, s.interpreter); err != nil {
		return fmt.Errorf("compile the packages: %w: %s", err, redact(stderr))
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

// seal makes a folder durable, and readable by a sandbox whatever the umask and the wheels said.
func seal(folder string) error {
	var flushes errgroup.Group
	// A file system commits flushes that arrive together as one.
	flushes.SetLimit(32)
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		mode := fs.FileMode(0o644)
		switch {
		case err != nil:
			return err
		case !info.IsDir() && !info.Mode().IsRegular():
			return fmt.Errorf("a package holds %s, which is neither a file nor a folder", entry.Name())
		case info.IsDir() || info.Mode()&0o100 != 0:
			mode = 0o755
		}
		flushes.Go(func() error {
			if err := os.Chmod(path, mode); err != nil {
				return err
			}
			return flush(path)
		})
		return nil
	})
	if errFlush := flushes.Wait(); err == nil { // it waits even after a failure
		return errFlush
	}
	return err
}
