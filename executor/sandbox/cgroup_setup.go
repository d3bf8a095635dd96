package sandbox

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// mainGroup holds Qilbee's own processes under version 2, where a group
	// whose children have limits can hold none. Tenants' groups are beside it.
	mainGroup = "qilbee-main"
)

// processCgroups is shared by a process's sandboxes, since finding it may move the process.
var processCgroups = sync.OnceValue(findCgroups)

// findCgroups returns nil unless this process may make groups that limit memory or share the processors.
func findCgroups() *cgroups {
	own := groupsOf("self")
	files, dirs := version1, cgroupDirs{own["memory"], own["cpuacct"], own["cpu"]}
	if dir, ok := unifiedGroup(own); ok {
		files, dirs = version2, takeOver(dir)
	}
	// Either controller is of use without the other.
	if dirs.memoryDir == "" || dirs.usageDir == "" || !usable(files, cgroupDirs{dirs.memoryDir, dirs.usageDir, ""}) {
		dirs.memoryDir, dirs.usageDir = "", ""
	}
	if !usable(files, cgroupDirs{sharesDir: dirs.sharesDir}) {
		dirs.sharesDir = ""
	}
	if dirs == (cgroupDirs{}) {
		return nil
	}
	for _, dir := range dirs.distinct() {
		removeOrphans(dir)
	}
	return newCgroups(files, dirs)
}

func newCgroups(files cgroupFiles, dirs cgroupDirs) *cgroups {
	return &cgroups{cgroupFiles: files, cgroupDirs: dirs, tenants: map[string]*tenantGroup{}}
}

func usable(files cgroupFiles, dirs cgroupDirs) bool {
	trial, err := newCgroups(files, dirs).create("", scratchBytes)
	trial.remove()
	return err == nil
}

// groupsOf gives a process's folder for each controller of version 1, and under "" its folder of version 2.
func groupsOf(pid string) map[string]string {
	membership, _ := os.ReadFile(filepath.Join("/proc", pid, "cgroup"))
	dirs := map[string]string{}
	for line := range strings.Lines(string(membership)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 {
			for controller := range strings.SplitSeq(fields[1], ",") {
				dirs[controller] = filepath.Join(cgroupRoot, fields[1], fields[2])
			}
		}
	}
	return dirs
}

// unifiedGroup returns the group that Qilbee was started in, if the machine uses version 2.
func unifiedGroup(own map[string]string) (dir string, ok bool) {
	if dir = own[""]; filepath.Base(dir) == mainGroup {
		dir = filepath.Dir(dir)
	}
	return dir, dir != "" && own["memory"] == "" && own["cpu"] == ""
}

// takeOver enables the controllers that it can for the children of a version 2 group.
func takeOver(dir string) (dirs cgroupDirs) {
	if managedBySystemd(dir) || !vacate(dir) {
		return dirs
	}
	if enable(dir, "memory") == nil {
		dirs.memoryDir, dirs.usageDir = dir, dir
	}
	if enable(dir, "cpu") == nil {
		dirs.sharesDir = dir
	}
	return dirs
}

// vacate moves this process to the main group, if it is alone in dir. It reports
// whether dir's children can then have limits. It never moves another process.
func vacate(dir string) bool {
	// Only the machine's root group has no type, and it may hold processes.
	if _, err := os.Stat(filepath.Join(dir, "cgroup.type")); os.IsNotExist(err) {
		return true
	}
	content, err := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
	members, self := strings.TrimSpace(string(content)), strconv.Itoa(os.Getpid())
	if members != self {
		return err == nil && members == ""
	}
	leaf := filepath.Join(dir, mainGroup)
	// Anyone may read it, since Go's runtime and other programs look there for their limits.
	return os.MkdirAll(leaf, 0o755) == nil && set(leaf, "cgroup.procs", self) == nil //nolint:gosec // as above
}

func enable(dir, controller string) error { return set(dir, "cgroup.subtree_control", "+"+controller) }
