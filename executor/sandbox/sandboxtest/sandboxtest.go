// Package sandboxtest lets a test watch a sandboxed tool from outside. A tool
// can touch nothing there, but its processes can be seen.
package sandboxtest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// Marker is a word on the command line of a process that a tool starts.
type Marker string

// NewMarker returns a marker that no process has yet.
func NewMarker() Marker { return Marker("marker-" + rand.Text()) }

// Raise is a Python expression that starts the marked process. It is detached,
// keeps standard output open, and lives until its sandbox ends.
func (m Marker) Raise() string {
	return fmt.Sprintf(
		`__import__("subprocess").Popen([%q, "600"], executable="/bin/sleep", start_new_session=True)`,
		m,
	)
}

// Processes lists the marked processes.
func (m Marker) Processes() []int {
	var pids []int
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); bytes.HasPrefix(line, []byte(m)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// Raised reports whether a marked process is running.
func (m Marker) Raised() bool { return len(m.Processes()) > 0 }

// Lower kills the marked processes, which lets a tool that waits for one go on.
func (m Marker) Lower() {
	for _, pid := range m.Processes() {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

// KillSandbox kills process 1 of each sandbox in which the marker is raised, as an operator might.
func (m Marker) KillSandbox() { m.KillAncestor(2) }

// KillAncestor kills a process above each marked one: 1 is the tool, 2 its supervisor, and 3 their template.
func (m Marker) KillAncestor(generations int) {
	for _, pid := range m.Processes() {
		for range generations {
			pid = parent(pid)
		}
		if pid > 1 {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

// ToolTime adds up the processor time of the processes that raised the marker.
func (m Marker) ToolTime() (total time.Duration) {
	for _, pid := range m.Processes() {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", parent(pid)))
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 12 {
			for _, field := range fields[11:13] { // utime and stime, in hundredths of a second
				ticks, _ := strconv.Atoi(string(field))
				total += time.Duration(ticks) * 10 * time.Millisecond
			}
		}
	}
	return total
}

func parent(pid int) (parent int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := bytes.Cut(status, []byte("\nPPid:"))
	_, _ = fmt.Sscan(string(rest), &parent)
	return parent
}

// Eventually waits for a condition, and fails the test if it never holds.
func Eventually(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(90 * time.Second); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Compute is a Python statement that uses this much processor time. All tools that
// run it share one processor, so a few of them starve each other on any machine.
func Compute(d time.Duration) string {
	return fmt.Sprintf(`import os, time; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); `+
		`any(time.process_time() >= %g for _ in iter(int, 1))`, d.Seconds())
}
