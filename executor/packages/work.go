package packages

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// work does a job that needs uv in a scratch folder, when it has a turn, within
// the limits of time and size. uv's cache is in that folder, and goes with it.
func (s *Store) work(
	ctx context.Context,
	turns chan struct{},
	patience time.Duration,
	job func(ctx context.Context, scratch string) error,
) error {
	if s.config.UV == "" {
		return contracts.Unavailable.Errorf("the executor has no uv, which packages need: %s", Advice)
	}
	if err := s.prepare(); err != nil {
		return err
	}
	ctx, stop := context.WithTimeoutCause(
		ctx,
		patience,
		contracts.Unavailable.Retryf("getting the packages took over %.0f minutes", patience.Minutes()),
	)
	defer stop()
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	scratch, err := s.home.newScratch()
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
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second / 2):
		}
		// While uv installs, each file is counted in its cache too.
		if diskUsage(scratch)/2 > s.config.MaxBytes {
			abort(s.tooLarge())
		}
	}
}

func (s *Store) tooLarge() error {
	return contracts.LimitExceeded.Errorf(
		"the packages take more than the executor's %s: use fewer or smaller ones, or have its operator raise --package-cache",
		contracts.FormatBytes(s.config.MaxBytes),
	)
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

// run runs a program that does not outlive ctx or this process.
func run(
	ctx context.Context,
	dir string,
	environment []string,
	input, program string,
	arguments ...string,
) (output, complaint string, err error) {
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(ctx, program, arguments...)
	command.Dir, command.Env, command.WaitDelay = dir, environment, time.Second
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &stdout, &stderr
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	// The signal comes when the starting thread ends, so that thread is kept.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err = command.Run()
	return stdout.String(), stderr.String(), err
}
