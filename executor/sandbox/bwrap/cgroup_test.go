package bwrap

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAKillForTheMachinesLackOfMemoryIsNotTheLimits(t *testing.T) {
	const limit = 512 << 20
	for name, test := range map[string]struct {
		files        cgroupFiles
		events, peak string
		atLimit      bool
	}{
		"version 1, own limit": {version1, "oom_kill_disable 0\nunder_oom 0\noom_kill 1\n", "536866816", true},
		"version 1, machine":   {version1, "oom_kill_disable 0\nunder_oom 0\noom_kill 1\n", "100000000", false},
		"version 2, own limit": {version2, "max 40\noom 1\noom_kill 1\n", "", true},
		"version 2, machine":   {version2, "max 40\noom 0\noom_kill 1\n", "536870912", false},
	} {
		dir := t.TempDir()
		for file, content := range map[string]string{test.files.events: test.events, test.files.peak: test.peak} {
			if err := os.WriteFile(filepath.Join(dir, file), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		got := (&cgroup{cgroupFiles: test.files, cgroupDirs: cgroupDirs{memoryDir: dir}}).usage(limit)
		if !got.killed || got.atLimit != test.atLimit {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
