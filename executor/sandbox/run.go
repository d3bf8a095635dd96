package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/contracts"
)

const (
	// startPatience is how long an interpreter may take to start. It is not the job's time.
	startPatience = 30 * time.Second
	// stopPatience is how long a supervisor may take to stop its job and report.
	stopPatience = 5 * time.Second

	// A job in overtime is stopped after overtimeFactor times its limit, or minOvertime if that is longer.
	overtimeFactor = 5
	minOvertime    = 30 * time.Second
	// Without overtime, nothing shows whether a job would have ended. It is
	// starved only if it lost half of its time, and at least clearDelay.
	clearDelay = 5 * time.Second
)

// maxAllowance bounds the time that a delayed job gets beyond its delay, for the error in measuring that.
// It gets no more than the delay again, so that on an idle machine the limit is exact.
func maxAllowance(limit time.Duration) time.Duration { return limit / 10 }

// report is the supervisor's last message.
type report struct {
	// Status is nil if the supervisor stopped the job.
	Status       *int    `json:"status"`
	Seconds      float64 `json:"seconds"`
	CPUSeconds   float64 `json:"cpu_seconds"`
	DelaySeconds float64 `json:"delay_seconds"`
	PeakBytes    int64   `json:"peak_bytes"`
	Killed       bool    `json:"killed"`
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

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
	c.watch(job.Watch)
	stopServices := c.serve(ctx, job)
	withinLimit, stopChecking := c.group.untilOutOfMemory(ctx, limits.MemoryBytes)
	last, errReport := c.supervise(withinLimit, job, clock)
	stopChecking()
	wall, stalled := clock.tick()
	stopServices()
	c.release()

	used := c.group.usage(limits.MemoryBytes)
	used.cpu = max(used.cpu-startup, duration(last.CPUSeconds))
	used.peak = max(used.peak, last.PeakBytes)
	if job.Clock != nil {
		wall = max(wall, used.cpu)
	}
	run := Run{End: Vanished, Result: c.result.kept, Killed: last.Killed || (used.killed && !used.atLimit)}
	run.Logs, run.LogsTruncated = c.logs.text()
	if run.Usage.WallMS = new(wall.Milliseconds()); errReport == nil || used.measured {
		run.Usage.CPUMS, run.Usage.MaxRSSBytes = new(used.cpu.Milliseconds()), new(used.peak)
	}
	delay, unresponsive := duration(last.DelaySeconds), errors.Is(errReport, os.ErrDeadlineExceeded)
	if unresponsive {
		delay = wall - used.cpu
	}
	// A machine that is frozen may count that time as the job's processor time, so a stall always stands.
	run.Delay = min(max(delay, stalled), wall)

	expired := wall >= limits.Wall()
	inOvertime := job.Graded && expired && duration(last.Seconds) >= limits.Wall()
	switch {
	case (used.killed && used.atLimit) || last.PeakBytes > limits.MemoryBytes:
		run.End = OutOfMemory
	case last.Status != nil && !inOvertime:
		run.End, run.Status = Exited, *last.Status
		// The job had ended while the supervisor and this side were waiting for their turns.
		run.Delay = min(max(delay+max(0, wall-duration(last.Seconds)), stalled), wall)
	case job.Clock != nil && used.cpu-stalled >= limits.Wall():
		run.End = TimedOut
	case expired && (errReport == nil || unresponsive):
		run.End = job.endAtLimit(wall, run.Delay)
	case ctx.Err() != nil:
		run.End = Stopped
	}
	return run, nil
}

// endAtLimit says whose doing it is that a job passed its time limit.
func (j Job) endAtLimit(wall, delay time.Duration) End {
	limit, had := j.Profile.Limits.Wall(), wall-delay
	if (j.Graded && had < limit+min(delay, maxAllowance(limit))) || (had < limit/2 && delay >= clearDelay) {
		return Starved
	}
	return TimedOut
}

// supervise starts the job, and returns the supervisor's report, if it lives to give one.
func (c *cell) supervise(ctx context.Context, job Job, clock *Clock) (report, error) {
	limit := job.Profile.Limits.Wall()
	limited, stopClock := clock.start(ctx, limit)
	defer stopClock()
	// A supervisor that cannot be told is gone, and its job with it.
	_, _ = fmt.Fprint(c.control, startLine(job))
	c.reading.Go(func() {
		defer c.stdin.Close()
		header := fmt.Appendf(nil, "%s %d %t\n", job.Entry, len(job.Script), job.Graded)
		_, _ = c.stdin.Write(slices.Concat(header, job.Script, job.Stdin))
	})
	waiting, reported := context.WithCancel(ctx)
	defer reported()
	defer context.AfterFunc(limited, func() {
		if job.Graded {
			c.allowOvertime(waiting, clock, limit)
		}
		_ = c.control.CloseWrite()
		_ = c.control.SetDeadline(time.Now().Add(stopPatience))
	})()
	return c.readReport()
}

func (c *cell) readReport() (last report, err error) {
	err = json.NewDecoder(c.control).Decode(&last)
	return last, err
}

// startLine tells the supervisor when the job started, its limit of processor time, and whether it is graded.
func startLine(job Job) string {
	cpuSeconds := "inf"
	if job.Clock != nil {
		cpuSeconds = fmt.Sprint(job.Profile.Limits.Wall().Seconds())
	}
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // the supervisor's clock too, which every kernel has
	return fmt.Sprintln(time.Duration(now.Nano()).Seconds(), cpuSeconds, job.Graded)
}

// overtimeLine tells the supervisor how long the job has left, the delay that the executor saw, and the allowance.
func overtimeLine(limit, charged, stalled time.Duration) string {
	return fmt.Sprintln((limit - charged).Seconds(), stalled.Seconds(), maxAllowance(limit).Seconds())
}

// allowOvertime has the supervisor stop the job once it has made up its delay. It waits a bounded time.
func (c *cell) allowOvertime(ctx context.Context, clock *Clock, limit time.Duration) {
	charged, stalled := clock.tick()
	_, _ = fmt.Fprint(c.control, overtimeLine(limit, charged, stalled))
	select {
	case <-time.After(max(overtimeFactor*limit, minOvertime)):
	case <-ctx.Done():
	}
}

func (c *capture) text() (text string, truncated bool) {
	text = strings.ToValidUTF8(string(c.kept), "\ufffd")
	if !c.truncated && len(text) <= c.limit {
		return text, false
	}
	text = strings.ToValidUTF8(text[:min(len(text), c.limit)], "")
	return text + "\n[logs cut at the limit of " + contracts.FormatBytes(int64(c.limit)) + "]\n", true
}
