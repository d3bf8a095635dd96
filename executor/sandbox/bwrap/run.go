package bwrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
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
	if err = ctx.Err(); err == nil && job.Host.Any() {
		err = in.folder.fill(job)
		job.Sources = nil // they are in that folder
	}
	if err != nil {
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
	if errReport == nil && used.peak <= reusablePeak {
		// A graded job may have had a hidden case, of which not even a counter may reach another job.
		in.reusable, used.peak = in.group != nil && !used.killed && !job.Graded, 0
	}
	if job.Host.Any() {
		// A group is charged for the files that it is first to read. The supervisor's figure leaves them out.
		used.peak = max(used.peak-hostBytes(job), in.templateBytes)
	}
	used.cpu = max(used.cpu-startup, last.CPU)
	used.peak = max(used.peak, last.PeakBytes)
	if pauses(job) {
		wall = max(wall, used.cpu)
	}
	run := sandbox.Run{
		End:    sandbox.Vanished,
		Killed: last.Killed || (used.killed && !used.atLimit),
	}
	run.Usage.WallMS = new(wall.Milliseconds())
	if errReport == nil || used.measured {
		run.Usage.CPUMS, run.Usage.MaxRSSBytes = new(used.cpu.Milliseconds()), new(used.peak)
	}
	delay, unresponsive := last.Delay, errors.Is(errReport, os.ErrDeadlineExceeded)
	if unresponsive {
		delay = wall - used.cpu
	}
	// A machine that is frozen may count that time as the job's processor time, so a stall always stands.
	run.Delay = min(max(delay, stalled), wall)

	expired := wall >= limits.Wall()
	inOvertime := job.Graded && expired && last.Wall >= limits.Wall()
	switch {
	case (used.killed && used.atLimit) || last.PeakBytes > limits.MemoryBytes:
		run.End = sandbox.OutOfMemory
	case last.Status != nil && !inOvertime:
		run.End, run.Status = sandbox.Exited, *last.Status
		// The job had ended while the supervisor and this side were waiting for their turns.
		run.Delay = min(max(delay+max(0, wall-last.Wall), stalled), wall)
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
	in.send(append([][]byte{header(job)}, job.Stdin...))
	in.read(in.logs, job.ReadLogs)
	in.read(&growingPipe{pipe: in.resultPipe}, job.ReadResult)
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

// header is what a job's process reads before its Stdin. After its own length, in ten digits, it has
// a line with whether the job is graded, its entry and the sizes of its sources' paths and texts, and then those.
func header(job sandbox.Job) []byte {
	line := fmt.Appendf(nil, "%t %s", job.Graded, cmp.Or(job.Template.Entry, "-"))
	var sources []byte
	for path, text := range job.Sources {
		line = fmt.Appendf(line, " %d %d", len(path), len(text))
		sources = append(append(sources, path...), text...)
	}
	return fmt.Appendf(nil, "%010d%s\n%s", len(line)+1+len(sources), line, sources)
}

// send writes the job's whole input, without waiting for the job to read it.
func (in *instance) send(parts [][]byte) {
	write := func(parts ...[]byte) {
		defer in.stdin.Close()
		for _, part := range parts {
			_, _ = in.stdin.Write(part)
		}
	}
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	// The smallest pipe takes a page at once.
	if size <= os.Getpagesize() {
		write(slices.Concat(parts...))
	} else {
		// A job with a large input often has a large result.
		growPipes(size, in.stdin, in.resultPipe)
		in.reading.Go(func() { write(parts...) })
	}
}

// startLine tells the supervisor when the job started, its limit of processor time, and whether it is graded.
func startLine(job sandbox.Job) string {
	cpuSeconds := "inf"
	if pauses(job) {
		cpuSeconds = fmt.Sprint(job.Profile.Limits.Wall().Seconds())
	}
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // the supervisor's clock too, which every kernel has
	return fmt.Sprintln(now.Nano(), cpuSeconds, job.Graded)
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
