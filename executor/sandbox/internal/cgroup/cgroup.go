// Package cgroup limits and measures jobs with control groups of either version, and shares the processors by tenant.
package cgroup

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

const oomCheckInterval = 500 * time.Millisecond

// controlFiles names what differs between the two versions of the interface.
type controlFiles struct {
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
	version1 = controlFiles{
		"memory.limit_in_bytes", "memory.memsw.limit_in_bytes", "memory.max_usage_in_bytes", "memory.oom_control", true,
		"cpuacct.usage", "", time.Nanosecond, "tasks",
	}
	version2 = controlFiles{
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

// Group is one job's group, below its tenant's. A nil *Group does nothing.
type Group struct {
	controlFiles
	// The job has no sharesDir of its own, which would add a level to the scheduler's work.
	cgroupDirs
	tenant *tenantGroup

	mu sync.Mutex
	// opened are its control files by path, since opening one costs more than using it.
	opened map[string]*os.File
}

// Create makes a group for one of a tenant's jobs, with a limit of memory in bytes.
func (c *Tree) Create(tenant string, memory int64) (*Group, error) {
	if c == nil {
		return nil, nil //nolint:nilnil // a nil group does nothing
	}
	parent, err := c.acquire(tenant)
	if err != nil {
		return nil, err
	}
	g := &Group{controlFiles: c.controlFiles, cgroupDirs: parent.child(newGroupName()), tenant: parent}
	g.sharesDir = ""
	if err = g.mkdir(); err == nil {
		err = g.limitMemory(memory)
	}
	if err != nil {
		g.Remove()
		return nil, err
	}
	return g, nil
}

func (g *Group) limitMemory(bytes int64) error {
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
func (g *Group) destinations() []string {
	dirs := g.cgroupDirs
	if t := g.tenant; t.sharesDir != t.memoryDir && t.sharesDir != t.usageDir {
		dirs.sharesDir = t.sharesDir
	}
	return dirs.distinct()
}

// open returns a control file, which stays open until the group is removed.
func (g *Group) open(dir, name string, flag int) (file *os.File, err error) {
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
func (g *Group) number(dir, name, field string) (int64, bool) {
	file, err := g.open(dir, name, os.O_RDONLY)
	if err != nil {
		return 0, false
	}
	var content [512]byte
	length, _ := file.ReadAt(content[:], 0)
	return cgroupfs.Number(content[:length], field)
}

// JoinFiles are those through which a supervisor joins the group. They belong to the group.
func (g *Group) JoinFiles() (files []*os.File, err error) {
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

// NeedsMove is whether a supervisor has no join file, and must be moved in.
func (g *Group) NeedsMove() bool { return g != nil && g.joinFile == "" }

// Move puts a process in the group.
func (g *Group) Move(pid int) error {
	if g == nil {
		return nil
	}
	for _, dir := range g.destinations() {
		if err := set(dir, "cgroup.procs", strconv.Itoa(pid)); err != nil {
			return err
		}
	}
	return nil
}

// Remove removes a group whose processes have ended.
func (g *Group) Remove() {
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

// Usage is what a group has used since it was made.
type Usage struct {
	Measured bool
	CPU      time.Duration
	Peak     int64
	// Killed is whether the kernel ended a process for lack of memory. It
	// was the machine that lacked it, unless the group was at its own limit.
	Killed, AtLimit bool
}

// Usage reads the counters of a group that was made with this limit.
func (g *Group) Usage(memoryLimit int64) Usage {
	if g == nil || g.memoryDir == "" {
		return Usage{}
	}
	cpu, hasCPU := g.number(g.usageDir, g.cpu, g.cpuField)
	peak, hasPeak := g.number(g.memoryDir, g.peak, "")
	kills, _ := g.number(g.memoryDir, g.events, "oom_kill")
	// Only version 2 counts the times at the limit. The charge that fails is not in the peak.
	const largestCharge = 4 << 20
	times, counted := g.number(g.memoryDir, g.events, "oom")
	atLimit := times > 0 || (!counted && peak > memoryLimit-largestCharge)
	return Usage{hasCPU && hasPeak, time.Duration(cpu) * g.cpuUnit, peak, kills > 0, atLimit}
}

// UntilOutOfMemory returns a context that also ends once the kernel has killed a process at the group's limit,
// since the job's other processes could wait for that one for ever. memory.oom.group would end them too, but
// only under version 2, and also when it is the machine that lacks memory.
func (g *Group) UntilOutOfMemory(ctx context.Context, memoryLimit int64) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	var check func()
	check = func() {
		if ctx.Err() != nil {
			return
		}
		if used := g.Usage(memoryLimit); used.Killed && used.AtLimit {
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

// CPUUsed is the processor time of Usage alone.
func (g *Group) CPUUsed() time.Duration {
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

// MemoryDir is the group's folder under the memory controller.
func (g *Group) MemoryDir() string { return g.memoryDir }

// Subtree returns a tree whose groups are below this one, and so share its limit. It has no cpu controller.
func (g *Group) Subtree() (_ *Tree, err error) {
	if g.controlFiles == version2 {
		err = enable(g.memoryDir, "memory")
	}
	return newTree(g.controlFiles, g.cgroupDirs), err
}
