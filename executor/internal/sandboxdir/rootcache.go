package sandboxdir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Root's sandboxes are started as the user nobody, and bubblewrap mounts only
// what that user can reach by its path. Opening up the data folder, or /root,
// would expose far more than packages and files. So root keeps those in a
// folder of rootCacheDir, which root alone can write to.
const (
	rootCacheDir = "/var/cache/qilbee-packages"
	sandboxGroup = 65534
	// ownerLink leads from such a folder to the data folder that it serves, and cacheLink leads back.
	ownerLink = "owner"
	cacheLink = "annex"
)

func anyoneCanTraverse(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&0o001 != 0 && (dir == "/" || anyoneCanTraverse(filepath.Dir(dir)))
}

func openInRootCache(owner string) (*Dir, error) {
	if err := Make(rootCacheDir); err != nil {
		return nil, err
	}
	// Keeps another executor's sweep from a folder that is not yet claimed.
	lock, err := lockDir(rootCacheDir, syscall.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	sweepRootCache()

	// Named by the path, not by the link, so that nothing in the owner can redirect it.
	dir := filepath.Join(rootCacheDir, fmt.Sprintf("%.16x", sha256.Sum256([]byte(owner))))
	if err := Make(dir); err != nil {
		return nil, err
	}
	if err := relink(owner, filepath.Join(dir, ownerLink)); err != nil {
		return nil, err
	}
	if err := relink(dir, filepath.Join(owner, cacheLink)); err != nil {
		return nil, err
	}
	claim, err := lockDir(dir, syscall.LOCK_SH)
	return &Dir{Path: dir, claim: claim}, err
}

// sweepRootCache removes the folders whose data folders are gone. One that it misses only takes up room.
func sweepRootCache() {
	entries, _ := os.ReadDir(rootCacheDir)
	for _, entry := range entries {
		dir := filepath.Join(rootCacheDir, entry.Name())
		if back, _ := os.Readlink(filepath.Join(dir, ownerLink, cacheLink)); back == dir {
			continue
		}
		if unclaimed, err := lockDir(dir, syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			// Renamed first, so that half an environment is never found under its name.
			if os.Rename(dir, dir+"~") == nil {
				_ = os.RemoveAll(dir + "~")
			}
			unclaimed.Close()
		}
	}
}

func relink(target, link string) error {
	if err := os.Remove(link); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return os.Symlink(target, link)
}

func lockDir(dir string, how int) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
