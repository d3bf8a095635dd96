package gvisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/executor/sandbox/internal/procfs"
)

// memoryFile is how /proc names the file in which gVisor keeps the memory of its processes, /tmp and /dev/shm.
const memoryFile = "/memfd:runsc-memory"

// gauge reads what a sandbox uses from this machine's kernel. gVisor's own figures
// will not do: it counts the time in which a process waits for a processor as used.
type gauge struct {
	// proc is the launcher's /proc, which has the sandbox's processes and no others.
	proc   string
	memory *os.File
	// supervisorBytes is what memory held before there was a job's process.
	supervisorBytes int64
}

func newGauge(launcher int) (*gauge, error) {
	g := &gauge{proc: fmt.Sprintf("/proc/%d/root/proc", launcher)}
	for _, process := range g.processes() {
		descriptors, _ := filepath.Glob(process + "/fd/*")
		for _, path := range descriptors {
			if target, _ := os.Readlink(path); !strings.HasPrefix(target, memoryFile) {
				continue
			}
			var err error
			if g.memory, err = os.OpenFile(path, unix.O_PATH, 0); err != nil {
				return nil, err
			}
			g.supervisorBytes = g.jobBytes()
			return g, nil
		}
	}
	return nil, errors.New("the memory of this release of runsc cannot be measured")
}

func (g *gauge) close() {
	if g != nil {
		g.memory.Close()
	}
}

func (g *gauge) processes() []string {
	folders, _ := filepath.Glob(g.proc + "/[0-9]*")
	return folders
}

// jobBytes is the memory that the job holds. It leaves out this machine's files, mapped or not.
func (g *gauge) jobBytes() int64 {
	const blockBytes = 512
	var status unix.Stat_t
	_ = unix.Fstat(int(g.memory.Fd()), &status) // it is open
	return max(0, status.Blocks*blockBytes-g.supervisorBytes)
}

// reading is the state of a sandbox's processes on this machine.
type reading struct {
	cpu time.Duration
	// kernelBytes is the memory of runsc and the launcher. It has the job's pipes and sockets.
	kernelBytes int64
	threads     map[string]threadTimes
}

// threadTimes are how long a thread has run, and how long it has waited for a processor.
type threadTimes struct{ ran, waited time.Duration }

func (g *gauge) read() reading {
	const tick = 10 * time.Millisecond
	r := reading{threads: map[string]threadTimes{}}
	for _, process := range g.processes() {
		ticks, _ := procfs.ReadStat(process)
		r.cpu += time.Duration(ticks) * tick
		if pages := readNumbers(process + "/statm"); len(pages) > 2 { // all, resident, and resident but shared
			r.kernelBytes += (pages[1] - pages[2]) * int64(os.Getpagesize())
		}
		threads, _ := os.ReadDir(process + "/task")
		for _, thread := range threads {
			if times := readNumbers(process + "/task/" + thread.Name() + "/schedstat"); len(times) > 1 {
				r.threads[thread.Name()] = threadTimes{time.Duration(times[0]), time.Duration(times[1])}
			}
		}
	}
	return r
}

// readNumbers returns none for a process that has gone.
func readNumbers(path string) (numbers []int64) {
	content, _ := os.ReadFile(path)
	for word := range strings.FieldsSeq(string(content)) {
		number, _ := strconv.ParseInt(word, 10, 64)
		numbers = append(numbers, number)
	}
	return numbers
}
