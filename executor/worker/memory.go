package worker

import (
	"io/fs"
	"path"
	"strings"

	"github.com/qilbee-tools/platform/executor/internal/cgroupfs"
)

// memory is what the executor has: the machine's, or less if one of its cgroups has a limit.
type memory struct {
	root   fs.FS
	total  int64
	limits []cgroupLimit
}

// cgroupLimit is a cgroup's limit, with the names that its version gives to what counts against that.
type cgroupLimit struct {
	bytes           int64
	dir             string
	usage, inactive string
}

// readMemory reads /proc and /sys under root. If it cannot, the total is 0, which no call fits in.
func readMemory(root fs.FS) *memory {
	m := &memory{root: root}
	m.total = m.number("/proc/meminfo", "MemTotal:") << 10
	membership, _ := fs.ReadFile(root, "proc/self/cgroup")
	groups := cgroupfs.Groups(membership)
	m.addLimits(groups[""], "memory.max", cgroupLimit{usage: "memory.current", inactive: "inactive_file"})
	version1 := cgroupLimit{usage: "memory.usage_in_bytes", inactive: "total_inactive_file"}
	m.addLimits(groups["memory"], "memory.limit_in_bytes", version1)
	return m
}

// addLimits goes up from a group to the mount, which in a container is the container's own group.
func (m *memory) addLimits(group cgroupfs.Group, file string, limit cgroupLimit) {
	if group.Mount == "" {
		return
	}
	for limit.dir = group.Dir; strings.HasPrefix(limit.dir, group.Mount); limit.dir = path.Dir(limit.dir) {
		if limit.bytes = m.number(path.Join(limit.dir, file), ""); limit.bytes > 0 {
			m.limits = append(m.limits, limit)
			m.total = min(m.total, limit.bytes)
		}
	}
}

// margin is left for the executor itself, its templates, and the rest of the machine.
func (m *memory) margin() int64 { return m.total / 8 }

// budget is the most that running calls' limits may add up to, for a call of some depth to start.
// Composites stop at half, which leaves the rest to their children.
func (m *memory) budget(depth int) int64 {
	if depth > 0 {
		return m.budget(0) / 2
	}
	return m.total - m.margin()
}

// tenantBudget is the most of the budget that one tenant may have.
func (m *memory) tenantBudget() int64 { return m.budget(0) * 7 / 8 }

// hasFree reports whether this much is really unused now, beyond the margin. Idle page cache counts as unused.
func (m *memory) hasFree(bytes int64) bool {
	free := m.number("/proc/meminfo", "MemAvailable:") << 10
	for _, limit := range m.limits {
		idle := m.number(path.Join(limit.dir, "memory.stat"), limit.inactive)
		used := m.number(path.Join(limit.dir, limit.usage), "") - idle
		free = min(free, limit.bytes-max(0, used))
	}
	return bytes <= free-m.margin()
}

// number is cgroupfs.Number of the file at an absolute path. It is 0 if there is none.
func (m *memory) number(name, label string) int64 {
	content, _ := fs.ReadFile(m.root, name[1:])
	value, _ := cgroupfs.Number(content, label)
	return value
}
