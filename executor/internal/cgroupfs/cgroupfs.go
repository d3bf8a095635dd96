// Package cgroupfs parses the kernel's files about control groups.
package cgroupfs

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// Group is a process's place in one hierarchy: its folder, and the mount which that is below.
type Group struct{ Mount, Dir string }

// Groups parses /proc/PID/cgroup. It gives the group of each controller of version 1, and under "" that of version 2.
func Groups(membership []byte) map[string]Group {
	groups := map[string]Group{}
	for line := range strings.Lines(string(membership)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 {
			mount := path.Join("/sys/fs/cgroup", fields[1])
			for controller := range strings.SplitSeq(fields[1], ",") {
				groups[controller] = Group{Mount: mount, Dir: path.Join(mount, fields[2])}
			}
		}
	}
	return groups
}

// Number finds the number after a label, or with no label, the first. A word such as "max" is not one.
func Number(content []byte, label string) (value int64, ok bool) {
	words := append([]string{""}, strings.Fields(string(content))...)
	at := slices.Index(words, label)
	if at < 0 || at+1 == len(words) {
		return 0, false
	}
	value, err := strconv.ParseInt(words[at+1], 10, 64)
	return value, err == nil
}
