// Package sandbox is the contract of an isolation, which runs each job in a new sandbox, and
// limits and measures it from outside (E1 to E3). It knows no language. Package sandboxtest checks an isolation.
package sandbox

import (
	"context"
	"encoding/json"
	"io"
	"net/netip"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

// Isolation makes a new sandbox for each job. Its methods are safe for concurrent use.
type Isolation interface {
	// Name is what a runtime under this isolation has as its contracts.Runtime.Isolation.
	Name() string
	// Check refuses a profile whose time zone or locale a sandbox would not have.
	Check(profile contracts.ProfileSpec) error
	Enforcement() executor.Enforcement
	// Run runs a job's command until it ends, passes a limit, or ctx ends. On return, none of its
	// processes is left and its services have returned. An error must mean that none of its code ran.
	Run(ctx context.Context, job Job) (Run, error)
	// Close frees what the isolation keeps between jobs. No job may be running.
	Close()
}

// Forker is an Isolation that can keep an interpreter warm, and so spare each job the cost of starting one.
type Forker interface {
	// Forks reports whether it can do so for a language, named as by contracts.Runtime.Language.
	Forks(language string) bool
	// Fork is like Run, but forks the job from its program's Template, and does not run its Command.
	Fork(ctx context.Context, job Job) (Run, error)
}

// Program is what a language asks to have run. It writes its logs to descriptors 1 and 2, and its result to 3.
type Program struct {
	// Command is a program's path and its arguments, and Environment is all of its environment.
	// Other processes may see both, so secrets go in Stdin.
	Command     []string
	Environment map[string]string
	// Stdin is in parts, so that a large one need not be copied.
	Stdin [][]byte
	// Sources are the job's own files, by their slash-separated paths from SourceDir.
	// The job cannot change them, and nothing that outlives it holds them.
	Sources   map[string]string
	SourceDir string
	// Files are further contents by path, and Links are the targets of symbolic links. An isolation may
	// keep them, so among programs with the same Links, a path must always have the same content.
	Files map[string][]byte
	Links map[string]string
	// Visible are paths of this machine that the job can read, beside the system's programs and libraries.
	// Folders are more of them, by the other paths at which the job finds them.
	Visible []string
	Folders map[string]string
	// Host are the files of its call.
	Host HostFiles
	// Waits promises that until its Stdin begins, the command reads nothing of its job and runs none of its code.
	// An isolation may then start it ahead, for one later job of the same tenant and profile whose program differs
	// only in Stdin, Sources and Host. The time that it uses before then is not the job's.
	Waits bool
	// Template, if set, is how a Forker can start the same program.
	Template *Template
}

// Template is a warm interpreter. It serves one tenant, and never runs a job's code or reads its input.
type Template struct {
	// Interpreter is its path in the sandbox. It starts with the program's Environment, which each fork keeps.
	Interpreter string
	// Imports are loaded ahead, from the folder ModulesDir. In each fork, Entry is loaded and its main is called.
	Imports []string
	Entry   string
	// Preparer, if set, is a module whose generator prepare(plan, skipped) loads more. It yields the name
	// of each step before it takes it. If a step fails, or leaves anything that forks would share, the
	// template starts again with that name among the skipped. What the steps load outlives the job,
	// so it must be an administrator's choice.
	Preparer string
	Plan     json.RawMessage
	// Folders take the place of some of the program's Folders, until a job is forked.
	// The template has the program's own under ReplacedDir.
	Folders map[string]string
}

const (
	// ModulesDir is where a program with a Template keeps its harness, among its Files.
	ModulesDir = "/qilbee"
	// ReplacedDir is described with Template.Folders.
	ReplacedDir = ModulesDir + "/replaced"
	// ReadyVariable is set by an isolation that starts a program ahead, and has the number of a descriptor.
	// The program writes one byte there when it starts to wait, closes it, and unsets the variable.
	ReadyVariable = "QILBEE_READY_FD"
)

// Loader runs a harness that describes or compiles a source, in a sandbox with no secrets and no way out. The
// result has its output, of at most outputLimit bytes, or its failure. An error is not the source's fault.
type Loader func(program Program, outputLimit int) (contracts.Result, error)

// ProbeTenant is no tenant's name. An isolation keeps nothing warm for it, so
// each of its jobs shows whether a sandbox can be made from nothing.
const ProbeTenant = "(probe)"

// Job is a program, and the terms on which it runs.
type Job struct {
	Program
	// Tenant has a share of the processors, and shares nothing warm with another.
	Tenant  string
	Profile contracts.ProfileSpec
	// CallFiles are contents by path that take the place of the program's Files, and may differ from job to job.
	CallFiles map[string][]byte
	// Services and Watch are as in executor.Call.
	Services map[netip.AddrPort]executor.Service
	Watch    func(waiting func() bool)
	// Graded asks whose fault a failure is. A job that was delayed goes on past its time limit, until it has
	// made up the delay. It cannot succeed by then: that only shows whether it is TimedOut or Starved.
	// The job's own kills are reported too, which tells them apart from kills from outside.
	Graded bool
	// ReadLogs is given what the job writes to descriptors 1 and 2, as that comes, and ReadResult what it writes
	// to 3. They run side by side, and have returned before the isolation does. What they leave unread is discarded.
	ReadLogs, ReadResult func(io.Reader)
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

// Run is what a job did.
type Run struct {
	End End
	// Status is the exit status, or a signal's number negated.
	Status int
	Usage  contracts.Usage
	// Delay is how long other work on the machine, or a pause of the executor, kept the job from running.
	Delay time.Duration
	// Killed is whether one of its processes died of a SIGKILL from outside. Unless
	// the job is graded, only a cgroup can show that.
	Killed bool
}
