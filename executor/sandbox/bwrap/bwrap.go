// Package bwrap is the isolation that runs each job under bubblewrap, in new namespaces. It works on Linux only.
//
// Each bubblewrap holds a template, which forks an instance ahead of each job: the namespaces, the
// supervisor and the process that are that job's alone.
//
// The template and the supervisor are written in Python. That is this package's private matter: a job may run
// any command, and then they use the system's Python. It is also why Python alone can be forked warm. They
// then use the job's interpreter, and the job's process calls its harness where it would have run a command.
package bwrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/internal/cgroupfs"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

// Advice says how to get a sandbox on a machine that has none.
const Advice = `Qilbee runs tools only under bubblewrap 0.8 or later, on Linux 5.14 or later:
  - install it: apt-get install bubblewrap, or dnf install bubblewrap
  - allow user namespaces: sysctl user.max_user_namespaces must be above 0
  - on Ubuntu 24.04 and later, install the AppArmor profile that qilbeed apparmor-profile prints
  - in Docker, pass --security-opt seccomp=unconfined --security-opt systempaths=unconfined
  - as root, choose a Python that the user nobody can read`

// systemPython supervises a job that is not forked from an interpreter of its own.
const systemPython = "/usr/bin/python3"

// Config sets the isolation up. The zero value will do.
type Config struct {
	// Program is bubblewrap's path. By default it is looked up.
	Program string
	// Private are folders that no job may see. A job that would is refused.
	Private []string
	// NoCgroups keeps to the limits that need no cgroup.
	NoCgroups bool
	// PoolBytes bounds the memory of the templates that no job is using. By default it is a tenth of the executor's.
	PoolBytes int64
}

// Isolation implements sandbox.Isolation and sandbox.Forker.
type Isolation struct {
	program string
	// private has the real paths of Config.Private.
	private []string
	pool    pool
	cgroups *cgroups
	filters filters
}

// New prepares to run jobs. Only running one shows that the kernel allows it.
func New(config Config) (_ *Isolation, err error) {
	poolBytes := cmp.Or(config.PoolBytes, cgroupfs.ReadMemory(os.DirFS("/")).Total/10)
	b := &Isolation{pool: pool{kinds: map[string]*pooled{}, limit: poolBytes}}
	if b.program, err = exec.LookPath(cmp.Or(config.Program, "bwrap")); err != nil {
		return nil, errors.New("bubblewrap is not installed")
	}
	if b.filters, err = newFilters(); err != nil {
		return nil, err
	}
	for _, path := range config.Private {
		if path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return nil, err
		}
		b.private = append(b.private, path)
	}
	if !config.NoCgroups {
		b.cgroups = processCgroups()
	}
	return b, nil
}

// Name is empty, since a runtime that names no isolation is under bubblewrap.
func (*Isolation) Name() string { return "" }

// Check implements sandbox.Isolation.
func (*Isolation) Check(profile contracts.ProfileSpec) error {
	if profile.Locale != "C.UTF-8" {
		return fmt.Errorf("the locale %q is not available; only C.UTF-8 is", profile.Locale)
	}
	if profile.TimeZone == "UTC" {
		return nil
	}
	if info, err := os.Stat(filepath.Join(zonesDir, profile.TimeZone)); err != nil || info.IsDir() {
		return fmt.Errorf("the time zone %q is not installed on the executor", profile.TimeZone)
	}
	return nil
}

// Enforcement says which limits the kernel enforces, beside the supervisor's sampling.
func (b *Isolation) Enforcement() executor.Enforcement {
	e := executor.Enforcement{Memory: executor.MemoryBySampling}
	e.FairShares = b.cgroups != nil && b.cgroups.sharesDir != ""
	if b.cgroups != nil && b.cgroups.memoryDir != "" {
		e.Memory = executor.MemoryByCgroups
	}
	return e
}

// Run implements sandbox.Isolation.
func (b *Isolation) Run(ctx context.Context, job sandbox.Job) (sandbox.Run, error) {
	job.Template = &sandbox.Template{Interpreter: systemPython}
	return b.run(ctx, job)
}

// Forks implements sandbox.Forker.
func (*Isolation) Forks(language string) bool { return language == "python" }

// Fork implements sandbox.Forker.
func (b *Isolation) Fork(ctx context.Context, job sandbox.Job) (sandbox.Run, error) {
	job.Command = nil
	return b.run(ctx, job)
}
