package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/contracts/strictjson"
)

const (
	zonesDir = "/usr/share/zoneinfo"
	// scratchBytes is the size of /tmp and of /dev/shm. What they hold counts as memory.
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
// ones, and the real paths which that exposes.
func hostMounts(extra []string) (arguments, exposed []string) {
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
	return arguments, exposed
}

func within(parent, path string) bool {
	inside, err := filepath.Rel(parent, path)
	return err == nil && filepath.IsLocal(inside)
}

// CheckEnvironment refuses a time zone or locale that a sandbox cannot have.
func CheckEnvironment(timeZone, locale string) error {
	if locale != "C.UTF-8" {
		return fmt.Errorf("the locale %q is not available; only C.UTF-8 is", locale)
	}
	if timeZone == "UTC" {
		return nil
	}
	if info, err := os.Stat(filepath.Join(zonesDir, timeZone)); err != nil || info.IsDir() {
		return fmt.Errorf("the time zone %q is not installed on the executor", timeZone)
	}
	return nil
}

// settings is what template.py is told.
type settings struct {
	Imports      []string `json:"imports"`
	Preload      string   `json:"preload"`
	Script       string   `json:"script"`
	Ports        []int    `json:"ports"`
	MemoryBytes  int64    `json:"memory_bytes"`
	Processes    int      `json:"processes"`
	ScratchBytes int      `json:"scratch_bytes"`
	Clone        int      `json:"clone"`
	Seccomp      int      `json:"seccomp"`
	CallsWithPID []int    `json:"calls_with_pid"`
}

// arguments is bubblewrap's command line for the template of jobs like this one. files copy the modules in.
// The template may make namespaces, and has a /proc that it can write. Each job loses both.
func (s *Sandbox) arguments(job Job, files []string) ([]string, error) {
	profile := job.Profile
	told, err := strictjson.Marshal(settings{
		s.config.Imports,
		job.Preload,
		s.scriptPath(),
		job.ports(),
		profile.Limits.MemoryBytes,
		profile.Limits.Processes,
		scratchBytes,
		unix.SYS_CLONE,
		unix.SYS_SECCOMP,
		callsWithPID,
	})
	var devices []string
	for _, name := range []string{"null", "full", "random", "urandom"} {
		devices = append(devices, "--dev-bind", "/dev/"+name, "/dev/"+name)
	}
	for descriptor, name := range []string{"stdin", "stdout", "stderr"} {
		devices = append(devices, "--symlink", "/proc/self/fd/"+strconv.Itoa(descriptor), "/dev/"+name)
	}
	for inside, folder := range job.Folders {
		files = append(files, "--ro-bind", folder, inside)
	}
	return slices.Concat(
		[]string{
			"--unshare-all", "--unshare-user", "--uid", strconv.Itoa(nobody), "--gid", strconv.Itoa(nobody),
			"--hostname", "sandbox", "--cap-drop", "ALL", "--new-session", "--die-with-parent", "--as-pid-1",

			// The template empties the environment once the interpreter has read these.
			"--clearenv", "--setenv", "LC_ALL", profile.Locale, "--setenv", "LD_BIND_NOW", "1",
			"--setenv", "PYTHONHASHSEED", strconv.FormatUint(uint64(profile.HashSeed), 10),

			"--dir", "/tmp", "--dir", "/dev/shm", "--proc", "/proc", "--symlink", "/proc/self/fd", "/dev/fd",
			// Both read as zeros, but mapping /dev/zero makes shared memory that nothing counts.
			"--dev-bind", "/dev/full", "/dev/zero",
			"--symlink", filepath.Join(zonesDir, profile.TimeZone), "/etc/localtime",
		},
		devices,
		s.mounts,
		files,
		[]string{
			"--remount-ro",
			"/",
			"--chdir",
			"/tmp",
			"--",
			s.config.Python,
			"-S",
			"-B",
			"-u",
			modulePath("template"),
			string(told),
		},
	), err
}
