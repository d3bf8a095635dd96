// Package layout says what a job finds in its sandbox's file system, under any isolation.
package layout

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

const (
	zonesDir = "/usr/share/zoneinfo"
	// ScratchBytes is the size of /dev/shm, and the least of /tmp. What they hold counts as memory.
	ScratchBytes = 128 << 20
	// Nobody is a job's user, and runs the sandboxes of an executor that root started. Root
	// ignores the process limit, and owns files in /proc, even with no capabilities.
	Nobody = 65534
)

// Check refuses a profile whose time zone or locale a sandbox would not have.
func Check(profile contracts.ProfileSpec) error {
	if profile.Locale != "C.UTF-8" {
		return fmt.Errorf("the locale %q is not available; only C.UTF-8 is", profile.Locale)
	}
	if profile.TimeZone == "UTC" {
		return nil
	}
	if info, err := os.Stat(ZoneFile(profile)); err != nil || info.IsDir() {
		return fmt.Errorf("the time zone %q is not installed on the executor", profile.TimeZone)
	}
	return nil
}

// CheckSources refuses a job with a source outside its folder.
func CheckSources(job sandbox.Job) error {
	for path := range job.Sources {
		if !fs.ValidPath(path) {
			return fmt.Errorf("the source %q is not inside the job's folder", path)
		}
	}
	return nil
}

// ZoneFile is the target of /etc/localtime.
func ZoneFile(profile contracts.ProfileSpec) string { return filepath.Join(zonesDir, profile.TimeZone) }

// TmpBytes is the size of /tmp, which has room for the files that a job may make.
func TmpBytes(limits contracts.Limits) int64 {
	return ScratchBytes + max(0, limits.Files()-contracts.DefaultFileBytes)
}

// SourceDir gives every job a folder of sources, if only an empty one.
func SourceDir(job sandbox.Job) string { return cmp.Or(job.SourceDir, "/source") }

// Files returns a new map of the contents that a job finds, by path.
func Files(job sandbox.Job) map[string][]byte {
	// With a user to look up, a job can find its name and its home.
	files := map[string][]byte{
		"/etc/passwd": fmt.Appendf(nil, "tool:x:%d:%[1]d::/tmp:/bin/sh\n", Nobody),
		"/etc/group":  fmt.Appendf(nil, "tool:x:%d:\n", Nobody),
	}
	maps.Copy(files, job.Files)
	maps.Copy(files, job.CallFiles)
	return files
}
