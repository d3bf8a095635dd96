package bwrap

import (
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/layout"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/services"
)

// An instance is locked down before its job is known, and can mount nothing after that. So the template of
// jobs with host files has a folder of this machine at sharedDir. Each instance mounts an empty
// folder from that, and hides the rest. Its job's files are then linked into that folder from outside.
const sharedDir = sandbox.ModulesDir + "/shared"

// hostMounts returns the arguments that mount the system's paths and the extra ones.
func (b *Isolation) hostMounts(extra []string) (arguments []string, err error) {
	mounts, err := b.private.Mounts(extra)
	for _, mount := range mounts {
		option := "--ro-bind"
		if mount.IsLink {
			option = "--symlink"
		}
		arguments = append(arguments, option, mount.Source, mount.Path)
	}
	return arguments, err
}

// settings is what template.py is told.
type settings struct {
	// Command is empty for a job that is forked warm.
	Command      []string          `json:"command"`
	Environment  map[string]string `json:"environment"`
	Imports      []string          `json:"imports"`
	Preparer     string            `json:"preparer"`
	Plan         json.RawMessage   `json:"plan,omitzero"`
	Replaced     map[string]string `json:"replaced"`
	SourceDir    string            `json:"source_dir"`
	Addresses    []netip.AddrPort  `json:"addresses"`
	MemoryBytes  int64             `json:"memory_bytes"`
	Processes    int               `json:"processes"`
	ScratchBytes int               `json:"scratch_bytes"`
	TmpBytes     int64             `json:"tmp_bytes"`
	HasHostFiles bool              `json:"has_host_files"`
	// Waits is as in sandbox.Program. Graded is set only with it, since other jobs say that in their headers.
	Waits        bool  `json:"waits"`
	Graded       bool  `json:"graded"`
	Clone        int   `json:"clone"`
	Seccomp      int   `json:"seccomp"`
	CallsWithPID []int `json:"calls_with_pid"`
}

// arguments is bubblewrap's command line for the template of jobs like this one. mounts fill its file system.
// The template may make namespaces and mounts, and has a /proc that it can write. Each job loses those.
func arguments(job sandbox.Job, mounts []string) ([]string, error) {
	limits, replaced := job.Profile.Limits, map[string]string{}
	for inside, folder := range job.Folders {
		if own, ok := job.Template.Folders[inside]; ok {
			replaced[inside] = sandbox.ReplacedDir + inside
			mounts, folder = append(mounts, "--ro-bind", folder, replaced[inside]), own
		}
		mounts = append(mounts, "--ro-bind", folder, inside)
	}
	if job.Waits {
		job.Environment = withReadyVariable(job.Environment)
	}
	told, err := strictjson.Marshal(settings{
		Command:      job.Command,
		Environment:  job.Environment,
		Imports:      job.Template.Imports,
		Preparer:     job.Template.Preparer,
		Plan:         job.Template.Plan,
		Replaced:     replaced,
		SourceDir:    layout.SourceDir(job),
		Addresses:    services.Addresses(job),
		MemoryBytes:  limits.MemoryBytes,
		Processes:    limits.Processes,
		ScratchBytes: layout.ScratchBytes,
		TmpBytes:     layout.TmpBytes(limits),
		HasHostFiles: job.Host.Any(),
		Waits:        job.Waits,
		Graded:       job.Waits && job.Graded,
		Clone:        unix.SYS_CLONE,
		Seccomp:      unix.SYS_SECCOMP,
		CallsWithPID: callsWithPID,
	})
	// LD_BIND_NOW spares each fork the linking. The template drops it once its interpreter has read it.
	variables, environment := map[string]string{"LD_BIND_NOW": "1"}, []string{"--clearenv"}
	interpreter := []string{job.Template.Interpreter, "-B", "-u"}
	if job.Command == nil {
		maps.Copy(variables, job.Environment)
	} else {
		interpreter = append(interpreter, "-S") // the system's Python, without the machine's packages
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		environment = append(environment, "--setenv", name, variables[name])
	}
	var devices []string
	for _, name := range []string{"null", "full", "random", "urandom"} {
		devices = append(devices, "--dev-bind", "/dev/"+name, "/dev/"+name)
	}
	for descriptor, name := range []string{"stdin", "stdout", "stderr"} {
		devices = append(devices, "--symlink", "/proc/self/fd/"+strconv.Itoa(descriptor), "/dev/"+name)
	}
	for path, target := range job.Links {
		mounts = append(mounts, "--symlink", target, path)
	}
	return slices.Concat(
		[]string{
			"--unshare-all",
			"--unshare-user",
			"--uid",
			strconv.Itoa(layout.Nobody),
			"--gid",
			strconv.Itoa(layout.Nobody),
			"--hostname",
			"sandbox",
			"--cap-drop",
			"ALL",
			"--new-session",
			"--die-with-parent",
			"--as-pid-1",

			// A package may probe these as it loads. Each job has its own mounted over them.
			"--size",
			strconv.Itoa(layout.ScratchBytes),
			"--tmpfs",
			"/tmp",
			"--size",
			strconv.Itoa(layout.ScratchBytes),
			"--tmpfs",
			"/dev/shm",
			"--dir",
			layout.SourceDir(job),
			"--proc",
			"/proc",
			"--symlink",
			"/proc/self/fd",
			"/dev/fd",
			// Both read as zeros, but mapping /dev/zero makes shared memory that nothing counts.
			"--dev-bind",
			"/dev/full",
			"/dev/zero",
			"--symlink",
			layout.ZoneFile(job.Profile),
			"/etc/localtime",
		},
		environment, devices, mounts,
		[]string{"--remount-ro", "/", "--chdir", "/tmp", "--"},
		interpreter, []string{sandbox.ModulesDir + "/template.py", string(told)},
	), err
}
