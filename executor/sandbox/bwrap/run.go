package bwrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/clock"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/layout"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/procfs"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/services"
	"github.com/qilbee-tools/platform/internal/wait"
)

const (
	// startTimeout is how long an interpreter may take to start. It is not the job's time.
	startTimeout = 30 * time.Second
	// stopTimeout is how long a supervisor may take to stop its job and report.
	stopTimeout = 5 * time.Second
	// Not every kernel can reset a group's peak. So a group passes to another job only while its peak is
	// at most reusablePeak, and up to that, only the supervisor measures a job's memory.
	reusablePeak = 24 << 20
)

// run runs a job's command, or if it has none, its template's entry.
func (b *Isolation) run(ctx context.Context, job sandbox.Job) (sandbox.Run, error) {
	if err := layout.CheckSources(job); err != nil {
		return sandbox.Run{}, err
	}
	in, done, err := b.take(ctx, job)
	if err != nil {
		return sandbox.Run{}, err
	}
	defer done()
	if err = ctx.Err(); err == nil && job.Host.Any() {
		err = in.folder.Fill(job)
	}
	if err != nil {
		in.release()
		return sandbox.Run{}, err
	}

	limits, startup, timer := job.Profile.Limits, in.group.CPUUsed(), new(clock.Clock)
	procfs.Watch(in.supervisor.Pid, job.Watch)
	stopServices := services.Serve(ctx, job, in.listeners, timer.Pause)
	withinLimit, stopChecking := in.group.UntilOutOfMemory(ctx, limits.MemoryBytes)
	last, errReport := in.supervise(withinLimit, job, timer)
	stopChecking()
	wall, stalled := timer.Tick()
	stopServices()
	in.release()

	used := in.group.Usage(limits.MemoryBytes)
	if errReport == nil && used.Peak <= reusablePeak {
		// A graded job may have had a hidden case, of which not even a counter may reach another job.
		in.reusable, used.Peak = in.group != nil && !used.Killed && !job.Graded, 0
	}
	if job.Host.Any() {
		// A group is charged for the files that it is first to read. The supervisor's figure leaves them out.
		used.Peak = max(used.Peak-layout.HostBytes(job), in.templateBytes)
	}
	used.CPU = max(used.CPU-startup, last.CPU)
	used.Peak = max(used.Peak, last.PeakBytes)
	if clock.Pauses(job) {
		wall = max(wall, used.CPU)
	}
	run := sandbox.Run{
		End:    sandbox.Vanished,
		Killed: last.Killed || (used.Killed && !used.AtLimit),
	}
	run.Usage.WallMS = new(wall.Milliseconds())
	if errReport == nil || used.Measured {
		run.Usage.CPUMS, run.Usage.MaxRSSBytes = new(used.CPU.Milliseconds()), new(used.Peak)
	}
	delay, unresponsive := last.Delay, errors.Is(errReport, os.ErrDeadlineExceeded)
	if unresponsive {
		delay = wall - used.CPU
	}
	// A machine that is frozen may count that time as the job's processor time, so a stall always stands.
	run.Delay = min(max(delay, stalled), wall)

	expired := wall >= limits.Wall()
	inOvertime := job.Graded && expired && last.Wall >= limits.Wall()
	switch {
	case (used.Killed && used.AtLimit) || last.PeakBytes > limits.MemoryBytes:
		run.End = sandbox.OutOfMemory
	case last.Status != nil && !inOvertime:
		run.End, run.Status = sandbox.Exited, *last.Status
		// The job had ended while the supervisor and this side were waiting for their turns.
		run.Delay = min(max(delay+max(0, wall-last.Wall), stalled), wall)
	case clock.Pauses(job) && used.CPU-stalled >= limits.Wall():
		run.End = sandbox.TimedOut
	case expired && (errReport == nil || unresponsive):
		run.End = clock.EndAtLimit(job, wall, run.Delay)
	case ctx.Err() != nil:
		run.End = sandbox.Stopped
	}
	return run, nil
}

// supervise starts the job, and returns the supervisor's report, if it lives to give one.
func (in *instance) supervise(ctx context.Context, job sandbox.Job, timer *clock.Clock) (report, error) {
	limit := job.Profile.Limits.Wall()
	limited, stopClock := timer.Start(ctx, limit)
	defer stopClock()
	// A supervisor that cannot be told is gone, and its job with it.
	_, _ = fmt.Fprint(in.control, startLine(job))
	input := job.Stdin
	if !job.Waits {
		input = append([][]byte{header(job)}, input...)
	}
	in.Attach(job, input)
	waiting, reported := context.WithCancel(ctx)
	defer reported()
	defer context.AfterFunc(limited, func() {
		if job.Graded {
			in.allowOvertime(waiting, timer, limit)
		}
		_ = in.control.CloseWrite()
		_ = in.control.SetDeadline(time.Now().Add(stopTimeout))
	})()
	return in.readReport()
}

// lengthDigits start a header.
const lengthDigits = 10

// header is what a job's process reads before its Stdin. After its own length, it has
// a line with whether the job is graded, its entry and the sizes of its sources' paths and texts, and then those.
func header(job sandbox.Job) []byte {
	line := fmt.Appendf(nil, "%t %s", job.Graded, cmp.Or(job.Template.Entry, "-"))
	if job.Host.Any() {
		job.Sources = nil // they are in its folder
	}
	var sources []byte
	for path, text := range job.Sources {
		line = fmt.Appendf(line, " %d %d", len(path), len(text))
		sources = append(append(sources, path...), text...)
	}
	return fmt.Appendf(nil, "%0*d%s\n%s", lengthDigits, len(line)+1+len(sources), line, sources)
}

// startLine tells the supervisor when the job started, its limit of processor time, and whether it is graded.
func startLine(job sandbox.Job) string {
	cpuSeconds := "inf"
	if clock.Pauses(job) {
		cpuSeconds = fmt.Sprint(job.Profile.Limits.Wall().Seconds())
	}
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // the supervisor's clock too, which every kernel has
	return fmt.Sprintln(now.Nano(), cpuSeconds, job.Graded)
}

// overtimeLine tells the supervisor how long the job has left, the delay that the executor saw, and the allowance.
func overtimeLine(limit, charged, stalled time.Duration) string {
	return fmt.Sprintln((limit - charged).Seconds(), stalled.Seconds(), clock.MaxAllowance(limit).Seconds())
}

// allowOvertime has the supervisor stop the job once it has made up its delay. It waits a bounded time.
func (in *instance) allowOvertime(ctx context.Context, timer *clock.Clock, limit time.Duration) {
	charged, stalled := timer.Tick()
	_, _ = fmt.Fprint(in.control, overtimeLine(limit, charged, stalled))
	wait.Sleep(ctx, clock.MaxOvertime(limit))
}
