package packagestore

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/qilbee-tools/platform/executor/internal/sandboxdir"
)

// The parts of a store's folder, and of an environment's folder.
const (
	finishedDir = "environments"
	scratchDir  = "scratch"

	sizeFile = "size"
)

// storeFolder is where a store keeps environments. One is made in scratch, and renamed into
// place when it is whole and durable. It leaves the same way.
type storeFolder struct {
	dir string
	// home is held for as long as the folder is in use.
	home *sandboxdir.Dir
}

func openFolder(dir string) (_ *storeFolder, err error) {
	if dir == "" {
		if dir, err = os.MkdirTemp("", "qilbee-packages-"); err != nil {
			return nil, err
		}
	}
	home, err := sandboxdir.Open(dir)
	if err != nil {
		return nil, err
	}
	f := &storeFolder{dir: home.Path, home: home}
	if err := sandboxdir.Make(filepath.Join(f.dir, finishedDir)); err != nil {
		return nil, err
	}
	scratch := filepath.Join(f.dir, scratchDir)
	if err := os.RemoveAll(scratch); err != nil {
		return nil, err
	}
	return f, os.Mkdir(scratch, 0o700)
}

func (f *storeFolder) path(key string) string { return filepath.Join(f.dir, finishedDir, key) }

func (f *storeFolder) newScratch() (string, error) {
	return os.MkdirTemp(filepath.Join(f.dir, scratchDir), "")
}

// finished lists the environments on disk. A folder's time is when it was last used.
func (f *storeFolder) finished() (map[string]*environment, error) {
	entries, err := os.ReadDir(filepath.Join(f.dir, finishedDir))
	found := map[string]*environment{}
	for _, entry := range entries {
		key := entry.Name()
		info, errInfo := entry.Info()
		recorded, errRead := os.ReadFile(filepath.Join(f.path(key), sizeFile))
		size, errSize := strconv.ParseInt(string(recorded), 10, 64)
		if errInfo != nil || errRead != nil || errSize != nil {
			err = errors.Join(err, os.RemoveAll(f.path(key)))
			continue
		}
		found[key] = &environment{size: size, used: info.ModTime(), built: make(chan struct{})}
		close(found[key].built)
	}
	return found, err
}

// publish names a sealed folder as finished.
func (f *storeFolder) publish(folder, key string) error {
	if err := os.Rename(folder, f.path(key)); err != nil {
		return err
	}
	if err := flush(filepath.Dir(f.path(key))); err != nil {
		return errors.Join(err, os.Rename(f.path(key), folder))
	}
	return nil
}

// remove takes an environment's name away at once, and leaves the slow work to erase.
func (f *storeFolder) remove(key string) (erase func() error, err error) {
	trash, err := f.newScratch()
	if err != nil {
		return nil, err
	}
	if err := os.Rename(f.path(key), filepath.Join(trash, key)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, errors.Join(err, os.Remove(trash))
	}
	return func() error {
		// Or a crash could bring back the name without all the files.
		if err := flush(filepath.Dir(f.path(key))); err != nil {
			return err
		}
		return os.RemoveAll(trash)
	}, nil
}

func flush(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
