package packages

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// The parts of a home, and of an environment's folder.
const (
	finishedDir = "environments"
	scratchDir  = "scratch"

	siteDir  = "site-packages"
	sizeFile = "size"
)

// home is a store's folder. An environment is made in scratch, and renamed into
// place when it is whole and durable. It leaves the same way.
type home struct {
	dir string
	// claim is held open, to tell other executors that an annex is in use.
	claim *os.File
}

func openHome(dir string) (*home, error) {
	var err error
	if dir == "" {
		dir, err = os.MkdirTemp("", "qilbee-packages-")
	}
	if err := cmp.Or(err, os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	h := &home{}
	if h.dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	if os.Geteuid() == 0 && !anyoneCanTraverse(filepath.Dir(h.dir)) {
		if h, err = openAnnex(h.dir); err != nil {
			return nil, fmt.Errorf("%w; run the executor as an ordinary user, or let root write to %s", err, annexesDir)
		}
	}
	if err := cmp.Or(makeGuarded(h.dir), makeGuarded(filepath.Join(h.dir, finishedDir))); err != nil {
		return nil, err
	}
	scratch := filepath.Join(h.dir, scratchDir)
	return h, cmp.Or(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700))
}

// makeGuarded makes a folder that only this user can change, and only its
// sandboxes can enter. It refuses one in which another user may have planted something.
func makeGuarded(dir string) error {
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
	return cmp.Or(os.Chmod(dir, 0o710), os.Chown(dir, 0, sandboxGroup))
}

func (h *home) path(key string) string { return filepath.Join(h.dir, finishedDir, key) }

func (h *home) newScratch() (string, error) {
	return os.MkdirTemp(filepath.Join(h.dir, scratchDir), "")
}

// finished lists the environments on disk. A folder's time is when it was last used.
func (h *home) finished() (map[string]*environment, error) {
	entries, err := os.ReadDir(filepath.Join(h.dir, finishedDir))
	found := map[string]*environment{}
	for _, entry := range entries {
		key := entry.Name()
		info, errInfo := entry.Info()
		recorded, errRead := os.ReadFile(filepath.Join(h.path(key), sizeFile))
		size, errSize := strconv.ParseInt(string(recorded), 10, 64)
		if cmp.Or(errInfo, errRead, errSize) != nil {
			err = errors.Join(err, os.RemoveAll(h.path(key)))
			continue
		}
		found[key] = &environment{size: size, used: info.ModTime(), settled: make(chan struct{})}
		close(found[key].settled)
	}
	return found, err
}

// publish names a sealed folder as finished.
func (h *home) publish(folder, key string) error {
	if err := os.Rename(folder, h.path(key)); err != nil {
		return err
	}
	if err := flush(filepath.Dir(h.path(key))); err != nil {
		return errors.Join(err, os.Rename(h.path(key), folder))
	}
	return nil
}

// withdraw takes an environment's name away at once, and leaves the slow work to erase.
func (h *home) withdraw(key string) (erase func() error, err error) {
	bin, err := h.newScratch()
	if err != nil {
		return nil, err
	}
	if err := os.Rename(h.path(key), filepath.Join(bin, key)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, errors.Join(err, os.Remove(bin))
	}
	return func() error {
		// Or a crash could bring back the name without all the files.
		if err := flush(filepath.Dir(h.path(key))); err != nil {
			return err
		}
		return os.RemoveAll(bin)
	}, nil
}

func flush(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
