package packagestore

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

// Target is where the environment of one lock goes.
type Target struct {
	store *Store
	key   string
}

// Installer fills an environment's folder, which it must make.
type Installer func(ctx context.Context, scratch, folder string) error

// Install makes the environment, and returns the room that it takes. Unless it is nil, share then adds files whose
// room another environment counts.
func (t Target) Install(ctx context.Context, install Installer, share func(folder string) error) (int64, error) {
	s := t.store
	var size int64
	err := s.work(ctx, s.building, buildTimeout, func(ctx context.Context, scratch string) error {
		folder := filepath.Join(scratch, "environment")
		if err := install(ctx, scratch, folder); err != nil {
			return err
		}
		size = diskUsage(folder)
		total := size
		if share != nil {
			if err := share(folder); err != nil {
				return err
			}
			total = diskUsage(folder)
		}
		if total > s.config.MaxBytes {
			return s.tooLarge()
		}
		if err := os.WriteFile(filepath.Join(folder, sizeFile), strconv.AppendInt(nil, size, 10), 0o600); err != nil {
			return err
		}
		if err := seal(folder); err != nil {
			return err
		}
		return s.folder.publish(folder, t.key)
	})
	return size, err
}

// seal makes a folder durable, and readable by a sandbox whatever the umask and the packages said.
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
