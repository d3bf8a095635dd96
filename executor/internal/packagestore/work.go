package packagestore

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
)

// ResolveTimeout bounds the choosing of a lock.
const ResolveTimeout = 2 * time.Minute

// Job works in a scratch folder, which is removed after it.
type Job func(ctx context.Context, scratch string) error

// Query does a job that asks an index and installs nothing.
func (s *Store) Query(ctx context.Context, timeout time.Duration, job Job) error {
	return s.work(ctx, s.resolving, timeout, job)
}

// work does a job in a scratch folder, when it has a slot, within
// the limits of time and size. The installer's cache is in that folder, and goes with it.
func (s *Store) work(ctx context.Context, slots chan struct{}, timeout time.Duration, job Job) error {
	if err := s.prepare(); err != nil {
		return err
	}
	late := contracts.Unavailable.Retryf("getting the packages took over %.0f minutes", timeout.Minutes())
	ctx, stop := context.WithTimeoutCause(ctx, timeout, late)
	defer stop()
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	scratch, err := s.folder.newScratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // the next start clears what is left

	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	go s.watchSize(ctx, scratch, abort)
	if err = job(ctx, scratch); err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// watchSize stops a download that would fill the disk before it could be measured.
func (s *Store) watchSize(ctx context.Context, scratch string, abort context.CancelCauseFunc) {
	for wait.Sleep(ctx, time.Second/2) {
		// During an installation, each file is counted in the installer's cache too.
		if diskUsage(scratch)/2 > s.config.MaxBytes {
			abort(s.tooLarge())
		}
	}
}

func (s *Store) tooLarge() error {
	const format = "the packages take more than the executor's %s: use fewer or smaller ones, " +
		"or have its operator raise --package-cache"
	return contracts.LimitExceeded.Errorf(format, contracts.FormatBytes(s.config.MaxBytes))
}

// diskUsage counts whole blocks, so that many small files are not free. It skips what vanishes under it.
func diskUsage(dir string) (total int64) {
	const block = 4096
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				total += (info.Size()/block + 1) * block
			}
		}
		return nil
	})
	return total
}
