// Package sandbox runs Python under bubblewrap, in fresh namespaces, and limits
// and measures it from outside (E1 to E3). It works on Linux only.
//
// Starting Python costs more than most jobs do. So each bubblewrap holds a warm
// template, which forks a cell ahead of each job: namespaces, a supervisor and
// a process that are that job's alone.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// Advice says how to get a sandbox on a machine that has none.
const Advice = `Qilbee runs tools only under bubblewrap 0.8 or later, on Linux 5.14 or later:
  - install it: apt-get install bubblewrap, or dnf install bubblewrap
  - allow user namespaces: sysctl user.max_user_namespaces must be above 0
  - on Ubuntu 24.04 and later, install the AppArmor profile that qilbeed apparmor-profile prints
  - in Docker, pass --security-opt seccomp=unconfined --security-opt systempaths=unconfined
  - as root, choose a Python that the user nobody can read`

// Config says what a sandbox can see.
type Config struct {
	// Bwrap is bubblewrap's path. By default it is looked up.
	Bwrap string
	// Python is the interpreter's real path.
	Python string
	// Visible are the files and folders that it needs, beyond the system's
	// programs and libraries. They are mounted read-only.
	Visible []string
	// Private are folders that no job may see. New refuses to expose one.
	Private []string
	// Modules are the sources that every job can import, by name. A template imports Imports ahead.
	Modules map[string][]byte
	Imports []string
	// Script names the module that is each job's own.
	Script string
	// NoCgroups keeps to the limits that need no cgroup.
	NoCgroups bool
}

// Sandbox makes a fresh sandbox for each job. It is safe for concurrent use.
type Sandbox struct {
	bwrap   string
	config  Config
	pool    pool
	mounts  []string
	cgroups *cgroups

	// reportingFilter is added for a graded job.
	filter, reportingFilter []byte
}

// New prepares to run jobs. Only running one shows that the kernel allows it.
func New(config Config) (*Sandbox, error) {
	bwrap, err := exec.LookPath(cmp.Or(config.Bwrap, "bwrap"))
	if err != nil {
		return nil, errors.New("bubblewrap is not installed")
	}
	filter, err := seccompFilter()
	if err != nil {
		return nil, err
	}
	reporting, err := reportingFilter()
	if err != nil {
		return nil, err
	}
	mounts, exposed := hostMounts(config.Visible)
	for _, private := range config.Private {
		if err := checkHidden(private, exposed); err != nil {
			return nil, err
		}
	}
	s := &Sandbox{bwrap: bwrap, config: config, pool: pool{kinds: map[string]*stock{}}, mounts: mounts}
	s.filter, s.reportingFilter = filter, reporting
	if !config.NoCgroups {
		s.cgroups = processCgroups()
	}
	return s, nil
}

func checkHidden(private string, exposed []string) error {
	private, err := filepath.Abs(private)
	if err == nil {
		private, err = filepath.EvalSymlinks(private)
	}
	if err != nil {
		return err
	}
	for _, path := range exposed {
		if within(path, private) {
			return fmt.Errorf("%s is inside %s, which tools can read: keep data elsewhere", private, path)
		}
	}
	return nil
}

// UsesCgroups reports whether the kernel enforces the memory limit, beside the
// supervisor's sampling.
func (s *Sandbox) UsesCgroups() bool { return s.cgroups != nil && s.cgroups.memoryDir != "" }

// FairShares reports whether tenants with busy jobs get equal shares of the processors.
func (s *Sandbox) FairShares() bool { return s.cgroups != nil && s.cgroups.sharesDir != "" }

// Job is a Python program to run.
type Job struct {
	// Tenant keeps templates apart, and has a share of the processors.
	Tenant string
	// Entry is the module whose main function is called. Script is the job's own source.
	Entry   string
	Script  []byte
	Stdin   []byte
	Profile contracts.ProfileSpec
	// Files are contents, and Folders are this machine's folders, by the paths at which the job can read them.
	// A file's content must be the same for every job that has its path.
	Files   map[string][]byte
	Folders map[string]string
	// Preload, if set, is the path of one of those folders, whose packages a template imports. They
	// then run with no seccomp filter and outlive the job, so they must be an administrator's choice.
	Preload string
	// Services answer on ports of the job's loopback, and are its only ways out. Each
	// must close its listener, and return, when its context ends.
	Services map[int]func(context.Context, net.Listener)
	// Clock, if set, is a new clock with which a service can pause the job's time.
	// Its other threads can go on meanwhile, so the time is then never less than its processor time.
	Clock *Clock
	// Graded asks whose fault a failure is. A job that was delayed goes on past its time limit, until it has
	// made up the delay. It cannot succeed by then: that only shows whether it is TimedOut or Starved.
	// The job's kills are reported too, which tells them from those from outside.
	Graded bool
	// ResultBytes is the most that is kept of what it writes to descriptor 3.
	ResultBytes int
	// Watch, if set, is given a function that reports whether the job is waiting, as in executor.Call.
	Watch func(waiting func() bool)
}

// End is why a job ended.
type End int

// The ends of a job.
const (
	Exited End = iota
	Stopped
	TimedOut
	// Starved means that the time limit passed while the job was delayed.
	Starved
	OutOfMemory
	// Vanished means that the sandbox was killed from outside.
	Vanished
)

// Run is what a job did. By then, none of its processes is left.
type Run struct {
	End End
	// Status is the exit status, or a signal's number negated.
	Status        int
	Result        []byte
	Logs          string
	LogsTruncated bool
	Usage         contracts.Usage
	// Delay is how long other work on the machine, or a pause of the executor, kept the job from running.
	Delay time.Duration
	// Killed is whether one of its processes died of a SIGKILL from outside. Unless
	// the job is graded, only a cgroup can show that.
	Killed bool
}
