package cgroup

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestAKillForTheMachinesLackOfMemoryIsNotTheLimits(t *testing.T) {
	const limit = 512 << 20
	for name, test := range map[string]struct {
		files        controlFiles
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
		got := (&Group{controlFiles: test.files, cgroupDirs: cgroupDirs{memoryDir: dir}}).Usage(limit)
		if !got.Killed || got.AtLimit != test.atLimit {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestOnlyTheGroupsOfAKilledExecutorAreRemoved(t *testing.T) {
	const noProcess = 1 << 23 // above the kernel's highest ID
	parent := t.TempDir()
	orphan, live := fmt.Sprintf("%s/qilbee-%d-1-1", parent, noProcess), filepath.Join(parent, newGroupName())
	for _, dir := range []string{fmt.Sprintf("%s/qilbee-%d-2-1", orphan, noProcess), live} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	removeOrphans(parent)
	if err := os.Remove(live); err != nil {
		t.Errorf("a running executor's group: %v", err)
	}
	if _, err := os.Stat(orphan); !os.IsNotExist(err) {
		t.Errorf("a killed executor's group is left: %v", err)
	}
}
