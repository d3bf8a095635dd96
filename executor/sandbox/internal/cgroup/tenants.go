package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/qilbee-tools/platform/executor"
)

// Tree is where tenants' groups are made: below the executor's own, so that
// they stay within whatever limits it has. A nil *Tree makes nil groups.
type Tree struct {
	controlFiles
	cgroupDirs

	mu      sync.Mutex
	tenants map[string]*tenantGroup
}

// Enforcement says which limits the kernel enforces in the tree's groups. An isolation samples memory in any case.
func (c *Tree) Enforcement() executor.Enforcement {
	e := executor.Enforcement{Memory: executor.MemoryBySampling, FairShares: c != nil && c.sharesDir != ""}
	if c != nil && c.memoryDir != "" {
		e.Memory = executor.MemoryByCgroups
	}
	return e
}

// WithoutMemory returns a tree in the same place whose groups only share the processors.
func (c *Tree) WithoutMemory() *Tree {
	return newTree(c.controlFiles, cgroupDirs{sharesDir: c.sharesDir})
}

// tenantGroup holds the groups of one tenant's jobs, and lasts as long as any of them. All have the
// same cpu.weight or cpu.shares, so busy tenants get equal shares of the processors.
type tenantGroup struct {
	cgroupDirs
	owner *Tree
	name  string
	// jobs belongs to the owner's lock.
	jobs int
}

// version1Shares is the weight of four processes. Under version 1 other programs may be in the executor's
// group, and with the default weight all of a tenant's jobs together would compete with them as one process.
const version1Shares = "4096"

var cgroupsMade atomic.Int64

// newGroupName leaves out the tenant's name, which may not be a valid file name.
// The time keeps a name apart from one left by an earlier holder of this process ID.
func newGroupName() string {
	return fmt.Sprintf("qilbee-%d-%d-%d", os.Getpid(), cgroupsMade.Add(1), time.Now().UnixMilli())
}

// acquire returns a tenant's group, which the caller must release.
func (c *Tree) acquire(tenant string) (*tenantGroup, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tenants[tenant]
	if t == nil {
		t = &tenantGroup{cgroupDirs: c.child(newGroupName()), owner: c, name: tenant}
		err := t.mkdir()
		if err == nil {
			err = t.configure()
		}
		if err != nil {
			t.rmdir()
			return nil, err
		}
		c.tenants[tenant] = t
	}
	t.jobs++
	return t, nil
}

func (t *tenantGroup) configure() error {
	switch files := t.owner.controlFiles; {
	case files == version1 && t.sharesDir != "":
		return set(t.sharesDir, "cpu.shares", version1Shares)
	case files == version2 && t.memoryDir != "":
		return enable(t.memoryDir, "memory")
	}
	return nil
}

func (t *tenantGroup) release() {
	t.owner.mu.Lock()
	t.jobs--
	empty := t.jobs == 0
	if empty {
		delete(t.owner.tenants, t.name)
	}
	t.owner.mu.Unlock()
	if empty {
		t.rmdir()
	}
}

// removeOrphans removes the groups below dir whose executors were killed.
func removeOrphans(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		var owner, serial int
		_, err := fmt.Sscanf(entry.Name(), "qilbee-%d-%d", &owner, &serial)
		if err == nil && errors.Is(syscall.Kill(owner, 0), syscall.ESRCH) {
			orphan := filepath.Join(dir, entry.Name())
			removeOrphans(orphan)
			_ = os.Remove(orphan)
		}
	}
}
