package worker

import (
	"fmt"
	"testing"
	"testing/fstest"
)

func TestMemoryIsTheTightestLimit(t *testing.T) {
	for name, test := range map[string]struct {
		files       map[string]any
		total, free int64
	}{
		"no limit": {map[string]any{"proc/self/cgroup": "0::/a", "sys/fs/cgroup/a/memory.max": "max"}, 64 * gib, 24 * gib},
		"version 2, on a parent": {map[string]any{
			"proc/self/cgroup": "0::/unit/executor", "sys/fs/cgroup/unit/executor/memory.max": "max",
			"sys/fs/cgroup/unit/memory.max": 8 * gib, "sys/fs/cgroup/unit/memory.current": 5 * gib,
			"sys/fs/cgroup/unit/memory.stat": fmt.Sprint("active_file 1\ninactive_file ", gib),
		}, 8 * gib, 3 * gib},
		"version 1, in a container": {map[string]any{
			"proc/self/cgroup":                           "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": 8 * gib, "sys/fs/cgroup/memory/memory.usage_in_bytes": 5 * gib,
			"sys/fs/cgroup/memory/memory.stat": fmt.Sprint("inactive_file 1\ntotal_inactive_file ", gib),
		}, 8 * gib, 3 * gib},
	} {
		files := machine(64*gib, 32*gib)
		for path, content := range test.files {
			files[path] = &fstest.MapFile{Data: fmt.Appendln(nil, content)}
		}
		if m := readMemory(files); m.Total != test.total || !m.hasFree(test.free) || m.hasFree(test.free+1) {
			t.Errorf("%s: the total is %d, want %d, with exactly %d free", name, m.Total, test.total, test.free)
		}
	}
}
