package sandboxtest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// Marker is a word on the command line of a process that a tool starts. A tool
// can touch nothing outside its sandbox, but a test can see its processes if they run on this machine's kernel.
type Marker string

// NewMarker returns a marker that no process has yet.
func NewMarker() Marker { return Marker("marker-" + rand.Text()) }

// raiseInShell is a bash command that starts the marked process, as Raise does, and waits until it runs.
func (m Marker) raiseInShell() string {
	const await = `until grep -q '^marke[r]-' /proc/$!/cmdline; do :; done`
	return fmt.Sprintf(`{ setsid bash -c 'exec -a %s sleep 600' & }; %s`, m, await)
}

// Processes lists the marked processes.
func (m Marker) Processes() []int {
	return processesWhose("cmdline", func(line []byte) bool { return bytes.HasPrefix(line, []byte(m)) })
}

// withMount lists the processes that have a folder mounted. Its last two parts must be unique.
func withMount(folder string) []int {
	name := filepath.Join(filepath.Base(filepath.Dir(folder)), filepath.Base(folder))
	return processesWhose("mountinfo", func(mounts []byte) bool { return bytes.Contains(mounts, []byte(name)) })
}

func processesWhose(file string, matches func(content []byte) bool) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/" + file)
	for _, path := range paths {
		if content, _ := os.ReadFile(path); matches(content) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// Raised reports whether a marked process is running.
func (m Marker) Raised() bool { return len(m.Processes()) > 0 }

// Lower kills the marked processes, which lets a tool that waits for one go on.
func (m Marker) Lower() { m.KillAncestor(0) }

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
