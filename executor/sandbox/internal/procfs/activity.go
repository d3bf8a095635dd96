// Package procfs looks at a sandbox's processes from outside, through /proc.
package procfs

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// minQuiet is how long a job must leave the processor alone to be waiting. It spans several clock ticks.
const minQuiet = 30 * time.Millisecond

// activity tells a job that waits from one that computes. It reads /proc, so it needs no cgroup.
type activity struct {
	supervisor string
	// ticks is the job's processor time at the last look, and active when it was last seen at work.
	ticks  int64
	active time.Time
}

// Watch gives a watcher, if there is one, the function that reports whether the processes below a supervisor wait.
func Watch(supervisor int, watcher func(waiting func() bool)) {
	if watcher != nil {
		a := &activity{supervisor: strconv.Itoa(supervisor), active: time.Now()}
		watcher(a.waiting)
	}
}

// waiting reports whether every thread of the job sleeps, and none has run since the last look.
// A job that cannot be seen is not waiting.
func (a *activity) waiting() bool {
	if time.Since(a.active) < minQuiet {
		return false
	}
	ticks, asleep := sleepingTicks(childrenOf(filepath.Join("/proc", a.supervisor, "task", a.supervisor)))
	if asleep && ticks == a.ticks {
		return true
	}
	a.ticks, a.active = ticks, time.Now()
	return false
}

// sleepingTicks adds up the processor time of some processes and their descendants, if all of them sleep.
func sleepingTicks(pids []string) (ticks int64, asleep bool) {
	for i := 0; i < len(pids); i++ {
		tasks := filepath.Join("/proc", pids[i], "task")
		threads, err := os.ReadDir(tasks)
		if err != nil {
			return 0, false
		}
		for _, thread := range threads {
			dir := filepath.Join(tasks, thread.Name())
			used, sleeps := ReadStat(dir)
			if !sleeps {
				return 0, false
			}
			ticks += used
			pids = append(pids, childrenOf(dir)...)
		}
	}
	return ticks, len(pids) > 0
}

// ReadStat returns the processor time of the thread or the process whose
// folder is dir, with that of the children that its process has waited for.
// A thread that is ready to run, or is reading the disk, is not asleep.
func ReadStat(dir string) (ticks int64, asleep bool) {
	stat, _ := os.ReadFile(filepath.Join(dir, "stat"))
	// The state follows the thread's name, which a tool can choose.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 15 || fields[0] == "R" || fields[0] == "D" {
		return 0, false
	}
	for _, field := range fields[11:15] { // utime, stime, cutime and cstime
		count, _ := strconv.ParseInt(field, 10, 64)
		ticks += count
	}
	return ticks, true
}

func childrenOf(threadDir string) []string {
	children, _ := os.ReadFile(filepath.Join(threadDir, "children"))
	return strings.Fields(string(children))
}
