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
	"os"
	"os/exec"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/internal/cgroupfs"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/cgroup"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/layout"
)

// Advice says how to get a sandbox on a machine that has none.
const Advice = `Qilbee runs tools only under bubblewrap 0.8 or later, on Linux 5.14 or later:
  - install it: apt-get install bubblewrap, or dnf install bubblewrap
  - allow user namespaces: sysctl user.max_user_namespaces must be above 0
  - on Ubuntu 24.04 and later, install the AppArmor profile that qilbeed apparmor-profile prints
  - in Docker, pass --security-opt for each of systempaths=unconfined, apparmor=unconfined and
    seccomp=refserver/deploy/helm/qilbee/files/executor-seccomp.json, from Qilbee's source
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
	private layout.Private
	pool    pool
	cgroups *cgroup.Tree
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
	if b.private, err = layout.NewPrivate(config.Private); err != nil {
		return nil, err
	}
	if !config.NoCgroups {
		b.cgroups = cgroup.OfProcess()
	}
	return b, nil
}

// ClaimCgroup lets an executor that this process starts later use cgroups, under any
// isolation. Call it before starting any process. If it fails, the executor does without.
func ClaimCgroup(ctx context.Context) { cgroup.Claim(ctx) }

// Name is empty, since a runtime that names no isolation is under bubblewrap.
func (*Isolation) Name() string { return "" }

// Check implements sandbox.Isolation.
func (*Isolation) Check(profile contracts.ProfileSpec) error { return layout.Check(profile) }

// Enforcement says which limits the kernel enforces, beside the supervisor's sampling.
func (b *Isolation) Enforcement() executor.Enforcement { return b.cgroups.Enforcement() }

// Run implements sandbox.Isolation.
func (b *Isolation) Run(ctx context.Context, job sandbox.Job) (sandbox.Run, error) {
	job.Template = &sandbox.Template{Interpreter: systemPython}
	return b.run(ctx, job)
}

// Forks implements sandbox.Forker.
func (*Isolation) Forks(language string) bool { return language == "python" }

// Fork implements sandbox.Forker.
func (b *Isolation) Fork(ctx context.Context, job sandbox.Job) (sandbox.Run, error) {
	job.Command, job.Waits = nil, false
	return b.run(ctx, job)
}
