package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/qilbee-tools/platform/internal/wait"
)

// lockTimeout gives a process that is on its way out time to let go.
const lockTimeout = 5 * time.Second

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
	busy, err := wait.Poll(ctx, lockTimeout, 20*time.Millisecond, func() (busy, done bool, err error) {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return true, false, nil
		}
		return false, true, err
	})
	switch {
	case err != nil:
		return nil, errors.Join(fmt.Errorf("lock %s: %w", dir, err), file.Close())
	case busy:
		return nil, errors.Join(fmt.Errorf("another qilbeed is using %s", dir), file.Close())
	}
	return file, nil
}
