package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroupFiles names what differs between the two versions of the interface.
type cgroupFiles struct {
	limit, swapLimit, peak, events string
	// swapIncludesMemory is whether swapLimit bounds memory and swap together.
	swapIncludesMemory bool
	cpu, cpuField      string
	cpuUnit            time.Duration
	// entrance, if there is one, lets a process of one thread move itself in. The kernel
	// does that at once, where moving another takes a lock that stalls every fork on the machine.
	entrance string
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
	cgroupsMade atomic.Int64
)

// cgroups is where jobs' groups are made: below the executor's own, so that
// they stay within whatever limits it has. A nil *cgroups makes nil groups,
// which do nothing.
type cgroups struct {
	cgroupFiles
	memoryDir, cpuDir string
}

// cgroup is one job's group.
type cgroup cgroups

// findCgroups returns nil unless this process may make groups with a memory limit.
func findCgroups() *cgroups {
	membership, _ := os.ReadFile("/proc/self/cgroup")
	own := map[string]string{}
	for line := range strings.Lines(string(membership)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 {
			for controller := range strings.SplitSeq(fields[1], ",") {
				own[controller] = filepath.Join(cgroupRoot, fields[1], fields[2])
			}
		}
	}
	found := &cgroups{version1, own["memory"], own["cpuacct"]}
	if found.memoryDir == "" || found.cpuDir == "" {
		found = &cgroups{version2, own[""], own[""]}
		if own[""] == "" || delegateMemory(own[""]) != nil {
			return nil
		}
	}
	trial, err := found.create(scratchBytes)
	if err != nil {
		return nil
	}
	trial.remove()
	found.removeOrphans()
	return found
}

// delegateMemory lets the children of a version 2 group have memory limits.
// The kernel allows that only in a group with no processes, so an executor that
// has its group to itself moves into a child.
func delegateMemory(dir string) error {
	enable := func() error { return set(dir, "cgroup.subtree_control", "+memory") }
	err := enable()
	members, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
	if self := strconv.Itoa(os.Getpid()); errors.Is(err, syscall.EBUSY) && strings.TrimSpace(string(members)) == self {
		leaf := filepath.Join(dir, "executor")
		return errors.Join(os.MkdirAll(leaf, 0o700), set(leaf, "cgroup.procs", self), enable())
	}
	return err
}

// removeOrphans removes the groups of executors that were killed.
func (c *cgroups) removeOrphans() {
	for _, parent := range (*cgroup)(c).dirs() {
		entries, _ := os.ReadDir(parent)
		for _, entry := range entries {
			var owner, serial int
			_, err := fmt.Sscanf(entry.Name(), "qilbee-%d-%d", &owner, &serial)
			if err == nil && errors.Is(syscall.Kill(owner, 0), syscall.ESRCH) {
				_ = os.Remove(filepath.Join(parent, entry.Name()))
			}
		}
	}
}

func (c *cgroups) create(memory int64) (*cgroup, error) {
	if c == nil {
		return nil, nil //nolint:nilnil // a nil group does nothing
	}
	// The time keeps a name apart from one left by an earlier holder of this process ID.
	name := fmt.Sprintf("qilbee-%d-%d-%d", os.Getpid(), cgroupsMade.Add(1), time.Now().UnixMilli())
	g := &cgroup{c.cgroupFiles, filepath.Join(c.memoryDir, name), filepath.Join(c.cpuDir, name)}
	var err error
	for _, dir := range g.dirs() {
		err = errors.Join(err, os.Mkdir(dir, 0o700))
	}
	limit, swap := strconv.FormatInt(memory, 10), "0"
	if g.swapIncludesMemory {
		swap = limit
	}
	err = errors.Join(err, set(g.memoryDir, g.limit, limit))
	if errSwap := set(g.memoryDir, g.swapLimit, swap); !errors.Is(errSwap, fs.ErrNotExist) {
		err = errors.Join(err, errSwap)
	}
	if err != nil {
		g.remove()
		return nil, err
	}
	return g, nil
}

func (g *cgroup) dirs() []string {
	if g == nil {
		return nil
	}
	return slices.Compact([]string{g.memoryDir, g.cpuDir})
}

// openEntrances hands over the files through which a supervisor joins the group.
func (g *cgroup) openEntrances(to *handover) error {
	if g == nil || g.entrance == "" {
		return nil
	}
	for _, dir := range g.dirs() {
		file, err := os.OpenFile(filepath.Join(dir, g.entrance), os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		to.files = append(to.files, file)
	}
	return nil
}

// add moves in a supervisor that had no entrance.
func (g *cgroup) add(pid int) error {
	if g == nil || g.entrance != "" {
		return nil
	}
	return set(g.memoryDir, "cgroup.procs", strconv.Itoa(pid))
}

// remove allows a moment for the last process to finish exiting.
func (g *cgroup) remove() {
	for _, dir := range g.dirs() {
		for tries := 0; errors.Is(os.Remove(dir), syscall.EBUSY) && tries < 500; tries++ {
			time.Sleep(2 * time.Millisecond)
		}
	}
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
	if g == nil {
		return cgroupUsage{}
	}
	cpu, hasCPU := number(g.cpuDir, g.cpu, g.cpuField)
	peak, hasPeak := number(g.memoryDir, g.peak, "")
	kills, _ := number(g.memoryDir, g.events, "oom_kill")
	// Only version 2 counts the times at the limit. The charge that fails is not in the peak.
	const largestCharge = 4 << 20
	times, counted := number(g.memoryDir, g.events, "oom")
	atLimit := times > 0 || (!counted && peak > memoryLimit-largestCharge)
	return cgroupUsage{hasCPU && hasPeak, time.Duration(cpu) * g.cpuUnit, peak, kills > 0, atLimit}
}

func (g *cgroup) cpuUsed() time.Duration {
	if g == nil {
		return 0
	}
	cpu, _ := number(g.cpuDir, g.cpu, g.cpuField)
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

// number reads the number after field in a control file, or with no field, the first.
func number(dir, name, field string) (int64, bool) {
	content, _ := os.ReadFile(filepath.Join(dir, name))
	words := append([]string{""}, strings.Fields(string(content))...)
	at := slices.Index(words, field)
	if at < 0 || at+1 == len(words) {
		return 0, false
	}
	value, err := strconv.ParseInt(words[at+1], 10, 64)
	return value, err == nil
}
