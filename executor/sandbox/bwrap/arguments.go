package bwrap

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

const (
	zonesDir = "/usr/share/zoneinfo"
	// scratchBytes is the size of /dev/shm, and the least of /tmp. What they hold counts as memory.
	scratchBytes = 128 << 20
	// nobody runs the sandboxes of an executor that root started. Root ignores
	// the process limit, and owns files in /proc, even with no capabilities.
	nobody = 65534
)

// systemPaths leaves out the rest of /usr, where applications keep their data.
var systemPaths = []string{
	"/usr/bin", "/usr/lib", "/usr/lib64", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives", zonesDir,
}

// hostMounts returns the arguments that mount the system's paths and the extra
// ones. It refuses to expose a private folder.
func (b *Isolation) hostMounts(extra []string) (arguments []string, err error) {
	var exposed []string
	for _, path := range slices.Concat(systemPaths, extra) {
		target, err := filepath.EvalSymlinks(path)
		switch {
		case err != nil:
		case !slices.ContainsFunc(exposed, func(parent string) bool { return within(parent, target) }):
			arguments, exposed = append(arguments, "--ro-bind", target, path), append(exposed, target)
		case target != path && slices.Contains(systemPaths, path):
			arguments = append(arguments, "--symlink", target, path)
		}
	}
	for _, private := range b.private {
		if at := slices.IndexFunc(exposed, func(path string) bool { return within(path, private) }); at >= 0 {
			return nil, fmt.Errorf("%s is inside %s, which tools can read: keep data elsewhere", private, exposed[at])
		}
	}
	return arguments, nil
}

func within(parent, path string) bool {
	inside, err := filepath.Rel(parent, path)
	return err == nil && filepath.IsLocal(inside)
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
	Clone        int               `json:"clone"`
	Seccomp      int               `json:"seccomp"`
	CallsWithPID []int             `json:"calls_with_pid"`
}

// sourceDir gives every job a folder of sources, if only an empty one.
func sourceDir(job sandbox.Job) string { return cmp.Or(job.SourceDir, "/source") }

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
	told, err := strictjson.Marshal(settings{
		Command:      job.Command,
		Environment:  job.Environment,
		Imports:      job.Template.Imports,
		Preparer:     job.Template.Preparer,
		Plan:         job.Template.Plan,
		Replaced:     replaced,
		SourceDir:    sourceDir(job),
		Addresses:    addresses(job),
		MemoryBytes:  limits.MemoryBytes,
		Processes:    limits.Processes,
		ScratchBytes: scratchBytes,
		TmpBytes:     scratchBytes + max(0, limits.Files()-contracts.DefaultFileBytes),
		HasHostFiles: job.Host.Any(),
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
			"--unshare-all", "--unshare-user", "--uid", strconv.Itoa(nobody), "--gid", strconv.Itoa(nobody),
			"--hostname", "sandbox", "--cap-drop", "ALL", "--new-session", "--die-with-parent", "--as-pid-1",

			// A package may probe these as it loads. Each job has its own mounted over them.
			"--size", strconv.Itoa(scratchBytes), "--tmpfs", "/tmp",
			"--size", strconv.Itoa(scratchBytes), "--tmpfs", "/dev/shm",
			"--dir", sourceDir(job),
			"--proc", "/proc", "--symlink", "/proc/self/fd", "/dev/fd",
			// Both read as zeros, but mapping /dev/zero makes shared memory that nothing counts.
			"--dev-bind", "/dev/full", "/dev/zero",
			"--symlink", filepath.Join(zonesDir, job.Profile.TimeZone), "/etc/localtime",
		},
		environment, devices, mounts,
		[]string{"--remount-ro", "/", "--chdir", "/tmp", "--"},
		interpreter, []string{sandbox.ModulesDir + "/template.py", string(told)},
	), err
}
