package worker

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/qilbee-tools/platform/storage/secretfile"
)

// lockPatience gives a process that is on its way out time to let go.
const lockPatience = 5 * time.Second

// LockDir makes a private data folder if need be, and keeps other processes out
// of it until the returned file is closed or this process dies.
func LockDir(ctx context.Context, dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		switch {
		case err == nil:
			return file, nil
		case !errors.Is(err, syscall.EWOULDBLOCK):
			return nil, errors.Join(fmt.Errorf("lock %s: %w", dir, err), file.Close())
		case ctx.Err() != nil:
			return nil, errors.Join(fmt.Errorf("another qilbeed is using %s", dir), file.Close())
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func signingKey(path string) (ed25519.PrivateKey, error) {
	seed, err := secretfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		seed = make([]byte, ed25519.SeedSize)
		rand.Read(seed)
		err = secretfile.Write(path, seed)
	}
	if err != nil {
		return nil, err
	}
	if len(seed) != ed25519.SeedSize {
		return nil, fmt.Errorf("%s is not a signing key", path)
	}
	return ed25519.NewKeyFromSeed(seed), nil
}
