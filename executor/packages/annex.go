package packages

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Root's sandboxes are started as the user nobody, and bubblewrap mounts only
// what that user can reach by its path. Opening up the data folder, or /root,
// would expose far more than packages. So root keeps environments in an annex,
// under a folder that root alone can write to.
const (
	annexesDir   = "/var/cache/qilbee-packages"
	sandboxGroup = 65534
	// ownerLink leads from an annex to the folder that it serves, and annexLink leads back.
	ownerLink = "owner"
	annexLink = "annex"
)

func anyoneCanTraverse(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&0o001 != 0 && (dir == "/" || anyoneCanTraverse(filepath.Dir(dir)))
}

func openAnnex(owner string) (*home, error) {
	if err := makeGuarded(annexesDir); err != nil {
		return nil, err
	}
	// Keeps another executor's sweep from an annex that is not yet claimed.
	turn, err := lockDir(annexesDir, syscall.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer turn.Close()
	sweepAnnexes()

	// Named by the path, not by the link, so that nothing in the owner can redirect it.
	dir := filepath.Join(annexesDir, fmt.Sprintf("%.16x", sha256.Sum256([]byte(owner))))
	if err := cmp.Or(
		makeGuarded(dir),
		relink(owner, filepath.Join(dir, ownerLink)),
		relink(dir, filepath.Join(owner, annexLink)),
	); err != nil {
		return nil, err
	}
	claim, err := lockDir(dir, syscall.LOCK_SH)
	return &home{dir: dir, claim: claim}, err
}

// sweepAnnexes removes those whose data folders are gone. One that it misses only takes up room.
func sweepAnnexes() {
	entries, _ := os.ReadDir(annexesDir)
	for _, entry := range entries {
		dir := filepath.Join(annexesDir, entry.Name())
		if back, _ := os.Readlink(filepath.Join(dir, ownerLink, annexLink)); back == dir {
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
