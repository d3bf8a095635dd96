package cgroupfs

import (
	"io/fs"
	"path"
	"strings"
)

// Memory is what this process has: the machine's, or less if one of its cgroups has a limit.
type Memory struct {
	Total  int64
	root   fs.FS
	limits []memoryLimit
}

// memoryLimit is a cgroup's limit, with the names that its version gives to what counts against that.
type memoryLimit struct {
	bytes           int64
	dir             string
	usage, inactive string
}

// ReadMemory reads /proc and /sys under root. If it cannot, the total is 0.
func ReadMemory(root fs.FS) *Memory {
	m := &Memory{root: root}
	m.Total = m.number("/proc/meminfo", "MemTotal:") << 10
	membership, _ := fs.ReadFile(root, "proc/self/cgroup")
	groups := Groups(membership)
	m.addLimits(groups[""], "memory.max", memoryLimit{usage: "memory.current", inactive: "inactive_file"})
	version1 := memoryLimit{usage: "memory.usage_in_bytes", inactive: "total_inactive_file"}
	m.addLimits(groups["memory"], "memory.limit_in_bytes", version1)
	return m
}

// addLimits goes up from a group to the mount, which in a container is the container's own group.
func (m *Memory) addLimits(group Group, file string, limit memoryLimit) {
	if group.Mount == "" {
		return
	}
	for limit.dir = group.Dir; strings.HasPrefix(limit.dir, group.Mount); limit.dir = path.Dir(limit.dir) {
		if limit.bytes = m.number(path.Join(limit.dir, file), ""); limit.bytes > 0 {
			m.limits = append(m.limits, limit)
			m.Total = min(m.Total, limit.bytes)
		}
	}
}

// Free is how much is really unused now. Idle page cache counts as unused.
func (m *Memory) Free() int64 {
	free := m.number("/proc/meminfo", "MemAvailable:") << 10
	for _, limit := range m.limits {
		idle := m.number(path.Join(limit.dir, "memory.stat"), limit.inactive)
		used := m.number(path.Join(limit.dir, limit.usage), "") - idle
		free = min(free, limit.bytes-max(0, used))
	}
	return free
}

// number is Number of the file at an absolute path. It is 0 if there is none.
func (m *Memory) number(name, label string) int64 {
	content, _ := fs.ReadFile(m.root, name[1:])
	value, _ := Number(content, label)
	return value
}
