package worker

import (
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

const ballastBytes = 4 << 20

// disk keeps a file of ballast, and drops it when space runs out. The journal can then still
// record the refusal of a call that was on its way, and the endings of those that are running.
type disk struct {
	dir string

	mu         sync.Mutex
	hasBallast bool
}

// full reports whether there is too little room to start a call.
func (d *disk) full() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	var space syscall.Statfs_t
	if syscall.Statfs(d.dir, &space) != nil {
		return false
	}
	free, ballast := space.Bavail*uint64(space.Bsize), filepath.Join(d.dir, "ballast")
	switch {
	case d.hasBallast && free >= ballastBytes:
	case free >= 2*ballastBytes && os.WriteFile(ballast, make([]byte, ballastBytes), 0o600) == nil:
		d.hasBallast = true
	default:
		d.hasBallast = false
		_ = os.Remove(ballast)
	}
	return !d.hasBallast
}
