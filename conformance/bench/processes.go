package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
)

const mebibyte = 1 << 20

// findProcesses notes the IDs of the executor and, if it is on this machine, of PostgreSQL.
func (s *server) findProcesses(ctx context.Context) error {
	var backend int
	if err := s.db.QueryRowContext(ctx, `SELECT pg_backend_pid()`).Scan(&backend); err != nil {
		return err
	}
	all, err := processes()
	if err != nil {
		return err
	}
	for _, p := range all {
		if p.PID == backend && p.Comm == "postgres" {
			s.postgres = p.PPID
		}
		if p.PPID == s.Cmd.Process.Pid {
			command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.PID))
			if slices.Contains(strings.Split(string(command), "\x00"), "executor") {
				s.executor = p.PID
			}
		}
	}
	if s.executor == 0 {
		return errors.New("the server has no executor among its children")
	}
	return nil
}

// processes leaves out any that end while they are listed.
func processes() (stats []procfs.ProcStat, err error) {
	all, err := procfs.AllProcs()
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			stats = append(stats, stat)
		}
	}
	return stats, err
}

// memoryOf gives a process's resident memory now and at its peak, in bytes.
func memoryOf(pid int) (now, peak float64, err error) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return 0, 0, err
	}
	status, err := p.NewStatus()
	return float64(status.VmRSS), float64(status.VmHWM), err
}

// cpuTimes are in seconds.
type cpuTimes struct{ machine, client, server, executor, postgres float64 }

// addCPU adds to a total the processor time so far, times a sign.
func (s *server) addCPU(total *cpuTimes, sign float64) error {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return err
	}
	machine, err := fs.Stat()
	if err != nil {
		return err
	}
	cpu := machine.CPUTotal
	total.machine += sign * (cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ)
	all, err := processes()
	for _, p := range all {
		switch {
		case p.PID == os.Getpid():
			total.client += sign * p.CPUTime()
		case p.PID == s.Cmd.Process.Pid:
			total.server += sign * p.CPUTime()
		case p.PID == s.executor:
			total.executor += sign * p.CPUTime()
		case s.postgres != 0 && (p.PID == s.postgres || p.PPID == s.postgres):
			// The time of a connection that has ended passes to its parent.
			p.UTime, p.STime = p.UTime+uint(p.CUTime), p.STime+uint(p.CSTime)
			total.postgres += sign * p.CPUTime()
		}
	}
	return err
}

// meter adds up the processor time of a party's turns, with the work that they leave behind.
type meter struct {
	used  cpuTimes
	calls atomic.Int64
}

// turn meters only a party that has a server.
func (m *meter) turn(ctx context.Context, p party, metric metric, length time.Duration) (float64, error) {
	if p.server == nil {
		return p.turn(ctx, metric, length)
	}
	do := p.do
	p.do = func(ctx context.Context) error {
		m.calls.Add(1)
		return do(ctx)
	}
	if err := p.server.addCPU(&m.used, -1); err != nil {
		return 0, err
	}
	figure, err := p.turn(ctx, metric, length)
	if err != nil {
		return 0, err
	}
	return figure, p.server.addCPU(&m.used, 1)
}

func (m *meter) print() {
	if m.calls.Load() == 0 {
		return
	}
	each := func(seconds float64) string { return number(1000 * seconds / float64(m.calls.Load())) }
	u := m.used
	detail("  processor ms a call", "%s: client %s, server %s, executor %s, PostgreSQL %s, sandboxes and the rest %s",
		each(u.machine), each(u.client), each(u.server), each(u.executor), each(u.postgres),
		each(u.machine-u.client-u.server-u.executor-u.postgres))
}
