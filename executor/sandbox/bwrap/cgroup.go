package bwrap

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/qilbee-tools/platform/executor/internal/cgroupfs"
)

const (
	oomCheckInterval = 500 * time.Millisecond
	// Not every kernel can reset a group's peak. So a group passes to another job only while its peak is
	// at most reusablePeak, and up to that, only the supervisor measures a job's memory.
	reusablePeak = 24 << 20
)

// cgroupFiles names what differs between the two versions of the interface.
type cgroupFiles struct {
	limit, swapLimit, peak, events string
	// swapIncludesMemory is whether swapLimit bounds memory and swap together.
	swapIncludesMemory bool
	cpu, cpuField      string
	cpuUnit            time.Duration
	// joinFile, if there is one, lets a process of one thread move itself in. The kernel
	// does that at once, where moving another takes a lock that stalls every fork on the machine.
	joinFile string
}

var (
	version1 = cgroupFiles{
		"memory.limit_in_bytes", "memory.memsw.limit_in_bytes", "memory.max_usage_in_bytes", "memory.oom_control", true,
		"cpuacct.usage", "", time.Nanosecond, "tasks",
	}
	version2 = cgroupFiles{
		"memory.max", "memory.swap.max", "memory.peak", "memory.events", false,
		"cpu.stat", "usage_usec", time.Microsecond, "",
	}
)

// cgroupDirs is a group's folder in each hierarchy, or "" where there is none. Under version 2, and for
// controllers of version 1 that are mounted together, they are the same folder.
type cgroupDirs struct {
	// memoryDir limits memory, and usageDir counts processor time. There are both or neither.
	memoryDir, usageDir string
	// sharesDir is under the cpu controller.
	sharesDir string
}

func (d cgroupDirs) child(name string) cgroupDirs {
	for _, dir := range []*string{&d.memoryDir, &d.usageDir, &d.sharesDir} {
		if *dir != "" {
			*dir = filepath.Join(*dir, name)
		}
	}
	return d
}

// distinct lists each folder once.
func (d cgroupDirs) distinct() []string {
	dirs := []string{d.memoryDir, d.usageDir, d.sharesDir}
	slices.Sort(dirs)
	return slices.DeleteFunc(slices.Compact(dirs), func(dir string) bool { return dir == "" })
}

func (d cgroupDirs) mkdir() (err error) {
	for _, dir := range d.distinct() {
		err = errors.Join(err, os.Mkdir(dir, 0o700))
	}
	return err
}

// rmdir allows a moment for the last process to finish exiting.
func (d cgroupDirs) rmdir() {
	for _, dir := range d.distinct() {
		for tries := 0; errors.Is(os.Remove(dir), syscall.EBUSY) && tries < 500; tries++ {
			time.Sleep(2 * time.Millisecond)
		}
	}
}

// cgroup is one job's group, below its tenant's. A nil *cgroup does nothing.
type cgroup struct {
	cgroupFiles
	// The job has no sharesDir of its own, which would add a level to the scheduler's work.
	cgroupDirs
	tenant *tenantGroup

	mu sync.Mutex
	// opened are its control files by path, since opening one costs more than using it.
	opened map[string]*os.File
}

func (c *cgroups) create(tenant string, memory int64) (*cgroup, error) {
	if c == nil {
		return nil, nil //nolint:nilnil // a nil group does nothing
	}
	parent, err := c.acquire(tenant)
	if err != nil {
		return nil, err
	}
	g := &cgroup{cgroupFiles: c.cgroupFiles, cgroupDirs: parent.child(newGroupName()), tenant: parent}
	g.sharesDir = ""
	if err = g.mkdir(); err == nil {
		err = g.limitMemory(memory)
	}
	if err != nil {
		g.remove()
		return nil, err
	}
	return g, nil
}

func (g *cgroup) limitMemory(bytes int64) error {
	if g.memoryDir == "" {
		return nil
	}
	limit, swap := strconv.FormatInt(bytes, 10), "0"
	if g.swapIncludesMemory {
		swap = limit
	}
	if err := set(g.memoryDir, g.limit, limit); err != nil {
		return err
	}
	if err := set(g.memoryDir, g.swapLimit, swap); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// destinations are the folders that the job joins: its own, and its tenant's in a hierarchy where it has none.
func (g *cgroup) destinations() []string {
	dirs := g.cgroupDirs
	if t := g.tenant; t.sharesDir != t.memoryDir && t.sharesDir != t.usageDir {
		dirs.sharesDir = t.sharesDir
	}
	return dirs.distinct()
}

// open returns a control file, which stays open until the group is removed.
func (g *cgroup) open(dir, name string, flag int) (file *os.File, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	path := dir + "/" + name
	if file = g.opened[path]; file != nil {
		return file, nil
	}
	if file, err = os.OpenFile(path, flag, 0); err != nil {
		return nil, err
	}
	if g.opened == nil {
		g.opened = map[string]*os.File{}
	}
	g.opened[path] = file
	return file, nil
}

// number is cgroupfs.Number of a control file.
func (g *cgroup) number(dir, name, field string) (int64, bool) {
	file, err := g.open(dir, name, os.O_RDONLY)
	if err != nil {
		return 0, false
	}
	var content [512]byte
	length, _ := file.ReadAt(content[:], 0)
	return cgroupfs.Number(content[:length], field)
}

// joinFiles are those through which a supervisor joins the group. They belong to the group.
func (g *cgroup) joinFiles() (files []*os.File, err error) {
	if g == nil || g.joinFile == "" {
		return nil, nil
	}
	for _, dir := range g.destinations() {
		file, err := g.open(dir, g.joinFile, os.O_WRONLY)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// needsMove is whether a supervisor has no join file, and must be moved in.
func (g *cgroup) needsMove() bool { return g != nil && g.joinFile == "" }

func (g *cgroup) move(pid int) error {
	return set(g.destinations()[0], "cgroup.procs", strconv.Itoa(pid))
}

func (g *cgroup) remove() {
	if g == nil {
		return
	}
	g.mu.Lock()
	for _, file := range g.opened {
		file.Close()
	}
	g.mu.Unlock()
	g.rmdir()
	g.tenant.release()
}

type cgroupUsage struct {
	measured bool
	cpu      time.Duration
	peak     int64
	// killed is whether the kernel ended a process for lack of memory. It
	// was the machine that lacked it, unless the group was at its own limit.
	killed, atLimit bool
}

func (g *cgroup) usage(memoryLimit int64) cgroupUsage {
	if g == nil || g.memoryDir == "" {
		return cgroupUsage{}
	}
	cpu, hasCPU := g.number(g.usageDir, g.cpu, g.cpuField)
	peak, hasPeak := g.number(g.memoryDir, g.peak, "")
	kills, _ := g.number(g.memoryDir, g.events, "oom_kill")
	// Only version 2 counts the times at the limit. The charge that fails is not in the peak.
	const largestCharge = 4 << 20
	times, counted := g.number(g.memoryDir, g.events, "oom")
	atLimit := times > 0 || (!counted && peak > memoryLimit-largestCharge)
	return cgroupUsage{hasCPU && hasPeak, time.Duration(cpu) * g.cpuUnit, peak, kills > 0, atLimit}
}

// untilOutOfMemory returns a context that also ends once the kernel has killed a process at the group's limit,
// since the job's other processes could wait for that one for ever. memory.oom.group would end them too, but
// only under version 2, and also when it is the machine that lacks memory.
func (g *cgroup) untilOutOfMemory(ctx context.Context, memoryLimit int64) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	var check func()
	check = func() {
		if ctx.Err() != nil {
			return
		}
		if used := g.usage(memoryLimit); used.killed && used.atLimit {
			cancel()
			return
		}
		time.AfterFunc(oomCheckInterval, check)
	}
	if g != nil && g.memoryDir != "" {
		time.AfterFunc(oomCheckInterval, check)
	}
	return ctx, cancel
}

func (g *cgroup) cpuUsed() time.Duration {
	if g == nil || g.usageDir == "" {
		return 0
	}
	cpu, _ := g.number(g.usageDir, g.cpu, g.cpuField)
	return time.Duration(cpu) * g.cpuUnit
}

func set(dir, name, value string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}
