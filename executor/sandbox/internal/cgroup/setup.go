package cgroup

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/qilbee-tools/platform/executor/internal/cgroupfs"
)

// mainGroup holds Qilbee's own processes under version 2, where a group
// whose children have limits can hold none. Tenants' groups are beside it.
const mainGroup = "qilbee-main"

// OfProcess is shared by a process's sandboxes, since finding it may move the process.
var OfProcess = sync.OnceValue(find)

// find returns nil unless this process may make groups that limit memory or share the processors.
func find() *Tree {
	own := ownGroups()
	files, dirs := version1, cgroupDirs{own["memory"].Dir, own["cpuacct"].Dir, own["cpu"].Dir}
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
	return newTree(files, dirs)
}

func newTree(files controlFiles, dirs cgroupDirs) *Tree {
	return &Tree{controlFiles: files, cgroupDirs: dirs, tenants: map[string]*tenantGroup{}}
}

func usable(files controlFiles, dirs cgroupDirs) bool {
	const anyLimit = 128 << 20
	probe, err := newTree(files, dirs).Create("", anyLimit)
	probe.Remove()
	return err == nil
}

func ownGroups() map[string]cgroupfs.Group {
	membership, _ := os.ReadFile("/proc/self/cgroup")
	return cgroupfs.Groups(membership)
}

// unifiedGroup returns the group that Qilbee was started in, if the machine uses version 2.
func unifiedGroup(own map[string]cgroupfs.Group) (dir string, ok bool) {
	if dir = own[""].Dir; filepath.Base(dir) == mainGroup {
		dir = filepath.Dir(dir)
	}
	return dir, dir != "" && own["memory"].Dir == "" && own["cpu"].Dir == ""
}

// takeOver enables the controllers that it can for the children of a version 2 group.
func takeOver(dir string) (dirs cgroupDirs) {
	if managedBySystemd(dir) || !moveSelfOut(dir) {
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

// moveSelfOut moves this process to the main group, if it is alone in dir. It reports
// whether dir's children can then have limits. It never moves another process.
func moveSelfOut(dir string) bool {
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
