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
	"github.com/qilbee-tools/platform/internal/wait"
)

type scratchJob func(ctx context.Context, scratch string) error

// work does a job that needs uv in a scratch folder, when it has a slot, within
// the limits of time and size. uv's cache is in that folder, and goes with it.
func (s *Store) work(ctx context.Context, slots chan struct{}, timeout time.Duration, job scratchJob) error {
	if s.config.UV == "" {
		return contracts.Unavailable.Errorf("the executor has no uv, which packages need: %s", Advice)
	}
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
		// While uv installs, each file is counted in its cache too.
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

// command is how to run a program, which inherits no environment.
type command struct {
	dir, input             string
	arguments, environment []string
}

// run runs a program that does not outlive ctx or this process.
func (c command) run(ctx context.Context, program string) (stdout, stderr string, err error) {
	var output, logs bytes.Buffer
	cmd := exec.CommandContext(ctx, program, c.arguments...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = c.dir, append([]string{}, c.environment...), time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.input), &output, &logs
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	// The signal comes when the starting thread ends, so that thread is kept.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err = cmd.Run()
	return output.String(), logs.String(), err
}
