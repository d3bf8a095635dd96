package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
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
	c, done, err := s.take(ctx, job)
	if err != nil {
		return Run{}, err
	}
	defer done()
	if err := ctx.Err(); err != nil {
		c.release()
		return Run{}, err
	}

	limits, startup, clock := job.Profile.Limits, c.group.cpuUsed(), cmp.Or(job.Clock, new(Clock))
	limited, stopClock := clock.start(ctx, limits.Wall())
	stopServices := c.serve(ctx, job)
	last := c.supervise(limited, job)
	wall := clock.charged()
	stopClock()
	stopServices()
	c.release()

	used := c.group.usage()
	used.cpu -= startup
	run := Run{End: Vanished, Result: c.result.kept}
	run.Logs, run.LogsTruncated = c.logs.text()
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

// supervise starts the job, and returns the supervisor's report, if it lives to give one.
func (c *cell) supervise(ctx context.Context, job Job) *report {
	cpuSeconds := "inf"
	if job.Clock != nil {
		cpuSeconds = fmt.Sprint(job.Profile.Limits.Wall().Seconds())
	}
	// A supervisor that cannot be told is gone, and its job with it.
	_, _ = c.control.Write([]byte(cpuSeconds))
	c.reading.Go(func() {
		defer c.stdin.Close()
		_, _ = c.stdin.Write(slices.Concat(fmt.Appendf(nil, "%s %d\n", job.Entry, len(job.Script)), job.Script, job.Stdin))
	})
	defer context.AfterFunc(ctx, func() {
		_ = c.control.CloseWrite()
		_ = c.control.SetDeadline(time.Now().Add(stopPatience))
	})()

	var last report
	if json.NewDecoder(c.control).Decode(&last) != nil {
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
