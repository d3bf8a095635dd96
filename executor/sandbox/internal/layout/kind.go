package layout

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"maps"
	"os"
	"slices"
	"syscall"

	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/services"
)

var fileSeed = maphash.MakeSeed()

// Kind is all that a sandbox which is made ahead of a job depends on. A folder that was removed and made again is another.
func Kind(job sandbox.Job) (string, error) {
	// There are too many files to sort for each job. Their paths are the executor's choice, and no tenant's.
	t, files := cmp.Or(job.Template, &sandbox.Template{}), uint64(0)
	for path := range job.Files {
		files += maphash.String(fileSeed, path)
	}
	for path, content := range job.CallFiles {
		files += maphash.Comparable(
			fileSeed,
			[2]uint64{maphash.String(fileSeed, path), maphash.Bytes(fileSeed, content)},
		)
	}
	kind := fmt.Appendf(nil, "%q %v %v", job.Tenant, job.Profile, services.Addresses(job))
	kind = fmt.Appendf(kind, " %q %q %q %x %q", job.Command, job.Environment, job.SourceDir, files, job.Visible)
	kind = fmt.Appendf(kind, " %q %q %q %q %s", job.Links, t.Interpreter, t.Imports, t.Preparer, t.Plan)
	if job.Host.Any() {
		kind = fmt.Appendf(kind, " %q", job.Host.LinkDir)
	}
	for _, folders := range []map[string]string{job.Folders, t.Folders} {
		for _, inside := range slices.Sorted(maps.Keys(folders)) {
			info, err := os.Stat(folders[inside])
			if err != nil {
				return "", err
			}
			status, _ := info.Sys().(*syscall.Stat_t)
			kind = fmt.Appendf(kind, " %q %q %d", inside, folders[inside], status.Ino)
		}
	}
	return string(kind), nil
}
