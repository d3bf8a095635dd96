package bwrap

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/internal/wait"
)

const (
	// startTimeout is how long an interpreter may take to start. It is not the job's time.
	startTimeout = 30 * time.Second
	// stopTimeout is how long a supervisor may take to stop its job and report.
	stopTimeout = 5 * time.Second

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

// run runs a job's command, or if it has none, its template's entry.
func (b *Isolation) run(ctx context.Context, job sandbox.Job) (sandbox.Run, error) {
	for path := range job.Sources {
		if !fs.ValidPath(path) {
			return sandbox.Run{}, fmt.Errorf("the source %q is not inside the job's folder", path)
		}
	}
	in, done, err := b.take(ctx, job)
	if err != nil {
		return sandbox.Run{}, err
	}
	defer done()
	if err := ctx.Err(); err != nil {
		in.release()
		return sandbox.Run{}, err
	}

	limits, startup, clock := job.Profile.Limits, in.group.cpuUsed(), new(clock)
	in.watch(job.Watch)
	stopServices := in.serve(ctx, job, clock)
	withinLimit, stopChecking := in.group.untilOutOfMemory(ctx, limits.MemoryBytes)
	last, errReport := in.supervise(withinLimit, job, clock)
	stopChecking()
	wall, stalled := clock.tick()
	stopServices()
	in.release()

	used := in.group.usage(limits.MemoryBytes)
	used.cpu = max(used.cpu-startup, duration(last.CPUSeconds))
	used.peak = max(used.peak, last.PeakBytes)
	if pauses(job) {
		wall = max(wall, used.cpu)
	}
	run := sandbox.Run{
		End:    sandbox.Vanished,
		Result: in.result.kept,
		Killed: last.Killed || (used.killed && !used.atLimit),
	}
	run.Logs, run.LogsTruncated = in.logs.text()
	run.Usage.WallMS = new(wall.Milliseconds())
	if errReport == nil || used.measured {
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
		run.End = sandbox.OutOfMemory
	case last.Status != nil && !inOvertime:
		run.End, run.Status = sandbox.Exited, *last.Status
		// The job had ended while the supervisor and this side were waiting for their turns.
		run.Delay = min(max(delay+max(0, wall-duration(last.Seconds)), stalled), wall)
	case pauses(job) && used.cpu-stalled >= limits.Wall():
		run.End = sandbox.TimedOut
	case expired && (errReport == nil || unresponsive):
		run.End = endAtLimit(job, wall, run.Delay)
	case ctx.Err() != nil:
		run.End = sandbox.Stopped
	}
	return run, nil
}

// pauses reports whether a service may stop the job's clock.
func pauses(job sandbox.Job) bool {
	for _, service := range job.Services {
		if service.Pauses {
			return true
		}
	}
	return false
}

// endAtLimit says whose doing it is that a job passed its time limit.
func endAtLimit(job sandbox.Job, wall, delay time.Duration) sandbox.End {
	limit, had := job.Profile.Limits.Wall(), wall-delay
	if (job.Graded && had < limit+min(delay, maxAllowance(limit))) || (had < limit/2 && delay >= clearDelay) {
		return sandbox.Starved
	}
	return sandbox.TimedOut
}

// supervise starts the job, and returns the supervisor's report, if it lives to give one.
func (in *instance) supervise(ctx context.Context, job sandbox.Job, clock *clock) (report, error) {
	limit := job.Profile.Limits.Wall()
	limited, stopClock := clock.start(ctx, limit)
	defer stopClock()
	// A supervisor that cannot be told is gone, and its job with it.
	_, _ = fmt.Fprint(in.control, startLine(job))
	in.reading.Go(func() {
		defer in.stdin.Close()
		_, _ = in.stdin.Write(input(job))
	})
	waiting, reported := context.WithCancel(ctx)
	defer reported()
	defer context.AfterFunc(limited, func() {
		if job.Graded {
			in.allowOvertime(waiting, clock, limit)
		}
		_ = in.control.CloseWrite()
		_ = in.control.SetDeadline(time.Now().Add(stopTimeout))
	})()
	return in.readReport()
}

// input is what a job's process reads: a line that describes the job, each
// source after a line with the sizes of its path and text, and then its Stdin.
func input(job sandbox.Job) []byte {
	stream := fmt.Appendf(nil, "%d %t %s\n", len(job.Sources), job.Graded, job.Template.Entry)
	for _, path := range slices.Sorted(maps.Keys(job.Sources)) {
		text := job.Sources[path]
		stream = fmt.Appendf(stream, "%d %d\n%s%s", len(path), len(text), path, text)
	}
	return append(stream, job.Stdin...)
}

func (in *instance) readReport() (last report, err error) {
	err = json.NewDecoder(in.control).Decode(&last)
	return last, err
}

// startLine tells the supervisor when the job started, its limit of processor time, and whether it is graded.
func startLine(job sandbox.Job) string {
	cpuSeconds := "inf"
	if pauses(job) {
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
func (in *instance) allowOvertime(ctx context.Context, clock *clock, limit time.Duration) {
	charged, stalled := clock.tick()
	_, _ = fmt.Fprint(in.control, overtimeLine(limit, charged, stalled))
	wait.Sleep(ctx, max(overtimeFactor*limit, minOvertime))
}
