// Package sandboxdir makes the folders from which an executor's sandboxes mount packages and files.
package sandboxdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Dir is a folder that only this user can change, and only its sandboxes can enter.
type Dir struct {
	Path string
	// claim is held open, to tell other executors that a folder of rootCacheDir is in use.
	claim *os.File
}

// Open returns the folder at path, or if sandboxes could not reach that, the one that stands for it.
func Open(path string) (_ *Dir, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return nil, err
	}
	if os.Geteuid() != 0 || anyoneCanTraverse(filepath.Dir(path)) {
		return &Dir{Path: path}, Make(path)
	}
	dir, err := openInRootCache(path)
	if err != nil {
		return nil, fmt.Errorf("%w; run the executor as an ordinary user, or let root write to %s", err, rootCacheDir)
	}
	return dir, nil
}

// Make makes a folder that only this user can change, and only its
// sandboxes can enter. It refuses one in which another user may have planted something.
func Make(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	var status syscall.Stat_t
	if err := syscall.Lstat(dir, &status); err != nil {
		return fmt.Errorf("inspect %s: %w", dir, err)
	}
	if status.Mode&syscall.S_IFMT != syscall.S_IFDIR || int(status.Uid) != os.Geteuid() || status.Mode&0o002 != 0 {
		return fmt.Errorf("%s must be a folder that only the executor's user can change: remove it", dir)
	}
	if os.Geteuid() != 0 {
		return os.Chmod(dir, 0o700)
	}
	if err := os.Chmod(dir, 0o710); err != nil {
		return err
	}
	return os.Chown(dir, 0, sandboxGroup)
}
