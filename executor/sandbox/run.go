package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

const (
	// startPatience is how long an interpreter may take to start. It is not the job's time.
	startPatience = 30 * time.Second
	// stopPatience is how long a supervisor may take to stop its job and report.
	stopPatience = 5 * time.Second
)

// report is the supervisor's last message.
type report struct {
	// Status is nil if the supervisor stopped the job.
	Status     *int    `json:"status"`
	CPUSeconds float64 `json:"cpu_seconds"`
	PeakBytes  int64   `json:"peak_bytes"`
}

// Run runs a job until it ends, passes a limit, or ctx ends. An error means
// that none of the job's code ran.
func (s *Sandbox) Run(ctx context.Context, job Job) (Run, error) {
	limits := job.Profile.Limits
	group, err := s.cgroups.create(limits.MemoryBytes)
	if err != nil {
		return Run{}, fmt.Errorf("create a cgroup: %w", err)
	}
	defer group.remove()
	p, err := s.start(job)
	if err != nil {
		return Run{}, fmt.Errorf("start bubblewrap: %w", err)
	}
	if err := errors.Join(p.prepare(group, len(job.Services)), ctx.Err()); err != nil {
		p.release()
		return Run{}, fmt.Errorf("start the sandbox: %w: %s", err, strings.TrimSpace(string(p.logs.kept)))
	}

	startup, clock := group.usage().cpu, cmp.Or(job.Clock, new(Clock))
	limited, stopClock := clock.start(ctx, limits.Wall())
	stopServices := p.serve(ctx, job)
	last := p.supervise(limited)
	wall := clock.charged()
	stopClock()
	stopServices()
	p.release()

	used := group.usage()
	used.cpu -= startup
	run := Run{End: Vanished, Result: p.result.kept}
	run.Logs, run.LogsTruncated = p.logs.text()
	if last != nil {
		used.cpu = max(used.cpu, time.Duration(last.CPUSeconds*float64(time.Second)))
		used.peak = max(used.peak, last.PeakBytes)
	}
	if job.Clock != nil {
		wall = max(wall, used.cpu)
	}
	if run.Usage.WallMS = new(wall.Milliseconds()); last != nil || used.measured {
		run.Usage.CPUMS, run.Usage.MaxRSSBytes = new(used.cpu.Milliseconds()), new(used.peak)
	}
	switch {
	case used.killed || (last != nil && last.PeakBytes > limits.MemoryBytes):
		run.End = OutOfMemory
	case last != nil && last.Status != nil:
		run.End, run.Status = Exited, *last.Status
	case wall >= limits.Wall():
		run.End = TimedOut
	case ctx.Err() != nil:
		run.End = Stopped
	}
	return run, nil
}

// prepare puts the supervisor in its cgroup, and waits until it is ready.
func (p *process) prepare(group *cgroup, ports int) error {
	deadline := time.Now().Add(startPatience)
	if err := errors.Join(p.info.SetDeadline(deadline), p.control.SetDeadline(deadline)); err != nil {
		return err
	}
	var info struct {
		Supervisor int `json:"child-pid"`
	}
	if err := json.NewDecoder(p.info).Decode(&info); err != nil {
		return err
	}
	if err := group.add(info.Supervisor); err != nil {
		return err
	}
	return p.awaitReady(ports)
}

// supervise lets the job start, and returns the supervisor's report, if it lives to give one.
func (p *process) supervise(ctx context.Context) *report {
	_ = p.control.SetDeadline(time.Time{})
	_, _ = p.control.Write([]byte{1})
	defer context.AfterFunc(ctx, func() {
		_ = p.control.CloseWrite()
		_ = p.control.SetDeadline(time.Now().Add(stopPatience))
	})()

	var last report
	if json.NewDecoder(p.control).Decode(&last) != nil {
		return nil
	}
	return &last
}

func (c *capture) text() (text string, truncated bool) {
	text = strings.ToValidUTF8(string(c.kept), "\ufffd")
	if !c.truncated && len(text) <= c.limit {
		return text, false
	}
	text = strings.ToValidUTF8(text[:min(len(text), c.limit)], "")
	return text + "\n[logs cut at the limit of " + contracts.FormatBytes(int64(c.limit)) + "]\n", true
}
