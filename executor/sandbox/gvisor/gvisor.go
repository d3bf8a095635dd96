// Package gvisor is the isolation that runs each job on a kernel of its own, gVisor's. It works on Linux only.
//
// A sandbox has three layers. The launcher is process 1 of new namespaces on this machine, keeps the sandbox's
// files in memory, and starts runsc. The supervisor is process 1 in gVisor, and starts the job as another user.
// Both are written in Python, and use the system's. Time and memory are measured and limited from outside them.
package gvisor

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/internal/cgroupfs"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/cgroup"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/layout"
)

// Advice says how to get a gVisor sandbox on a machine that has none.
const Advice = `The gvisor isolation needs runsc from December 2022 or later, and /usr/bin/python3:
  - install them: apt-get install runsc python3, or see https://gvisor.dev/docs/user_guide/install/
  - allow user namespaces: sysctl user.max_user_namespaces must be above 0
  - on Ubuntu 24.04 and later, set sysctl kernel.apparmor_restrict_unprivileged_userns=0
  - allow a process to trace its children: sysctl kernel.yama.ptrace_scope must be 0 or 1
  - in Docker, pass --security-opt seccomp=unconfined --security-opt systempaths=unconfined:
    the executor's seccomp profile is for bubblewrap only
  - as root, choose a runsc and interpreters that the user nobody can read`

const systemPython = "/usr/bin/python3"

// Config sets the isolation up. The zero value will do.
type Config struct {
	// Program is runsc's path. By default it is looked up.
	Program string
	// Private are folders that no job may see. A job that would is refused.
	Private []string
	// NoCgroups keeps to the limits that need no cgroup.
	NoCgroups bool
	// PoolBytes bounds the memory of the sandboxes that wait for a job. By default it is a tenth of the executor's.
	PoolBytes int64
}

// Isolation implements sandbox.Isolation.
type Isolation struct {
	program string
	private layout.Private
	cgroups *cgroup.Tree
	pool    *pool
}

// New prepares to run jobs. Only running one shows that the kernel allows it.
func New(config Config) (_ *Isolation, err error) {
	g := new(Isolation)
	if g.program, err = exec.LookPath(cmp.Or(config.Program, "runsc")); err != nil {
		return nil, fmt.Errorf("runsc is not installed: %w", err)
	}
	if g.program, err = filepath.Abs(g.program); err != nil {
		return nil, err
	}
	if _, err = os.Stat("/proc/self/schedstat"); err != nil {
		return nil, fmt.Errorf("the kernel does not say how long a process waits for a processor: %w", err)
	}
	if g.private, err = layout.NewPrivate(config.Private); err != nil {
		return nil, err
	}
	if !config.NoCgroups {
		g.cgroups = cgroup.OfProcess()
	}
	g.pool = newPool(cmp.Or(config.PoolBytes, cgroupfs.ReadMemory(os.DirFS("/")).Total/10), g.start)
	return g, nil
}

// Name implements sandbox.Isolation.
func (*Isolation) Name() string { return "gvisor" }

// Check implements sandbox.Isolation.
func (*Isolation) Check(profile contracts.ProfileSpec) error { return layout.Check(profile) }

// Enforcement says which limits the kernel enforces, beside the executor's sampling.
func (g *Isolation) Enforcement() executor.Enforcement { return g.cgroups.Enforcement() }

// Close ends the sandboxes that wait for a job. No job may be running.
func (g *Isolation) Close() { g.pool.close() }
