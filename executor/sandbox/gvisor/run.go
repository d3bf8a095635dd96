package gvisor

import (
	"context"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/clock"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/layout"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/procfs"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/services"
)

const (
	// A job's memory is sampled at each memoryInterval, and the rest at every samplesPerReading of those.
	memoryInterval    = 20 * time.Millisecond
	samplesPerReading = 10
)

// Run implements sandbox.Isolation.
func (g *Isolation) Run(ctx context.Context, job sandbox.Job) (sandbox.Run, error) {
	if err := layout.CheckSources(job); err != nil {
		return sandbox.Run{}, err
	}
	in, done, err := g.pool.take(ctx, job)
	if err != nil {
		return sandbox.Run{}, err
	}
	defer done()
	defer in.release()
	if err := ctx.Err(); err != nil {
		return sandbox.Run{}, err
	}

	w := watcher{job: job, meter: newMeter(in), timer: new(clock.Clock)}
	limited, stopClock := w.timer.Start(context.WithoutCancel(ctx), job.Profile.Limits.Wall())
	defer stopClock()
	procfs.Watch(in.cmd.Process.Pid, job.Watch)
	stopServices := services.Serve(ctx, job, in.listeners, w.timer.Pause)
	input := job.Stdin
	if !job.Waits {
		input = append([][]byte{{0}}, input...) // for the supervisor, which waits in the command's place
	}
	in.pipes.Attach(job, input)

	run := w.watch(ctx, limited.Done(), in.status())
	in.kill()
	if run.End != sandbox.Exited {
		// The supervisor has not ended the job's processes, and they must not see their services go.
		in.awaitExit()
	}
	stopServices()
	return run, nil
}

// status gives the job's exit status, or is closed if the sandbox ends first.
func (in *instance) status() <-chan int {
	reported := make(chan int, 1)
	go func() {
		defer close(reported)
		message, _ := in.receive()
		if status, err := strconv.Atoi(message); err == nil {
			reported <- status
		}
	}()
	return reported
}

// watcher holds a running job to its limits.
type watcher struct {
	job   sandbox.Job
	meter *meter
	timer *clock.Clock
}

// watch returns once the job has ended, or must be stopped. expired is closed when its clock reaches the limit.
func (w watcher) watch(ctx context.Context, expired <-chan struct{}, reported <-chan int) sandbox.Run {
	ticker := time.NewTicker(memoryInterval)
	defer ticker.Stop()
	for samples := 1; ; samples++ {
		select {
		case status, exited := <-reported:
			return w.ended(status, exited)
		case <-ctx.Done():
			w.meter.sample()
			return w.measured(sandbox.Stopped)
		case <-expired:
			expired = nil
		case <-ticker.C:
		}
		w.meter.sampleMemory()
		if _, must := w.mustStop(); !must && samples%samplesPerReading != 0 {
			continue
		}
		// Only fresh figures may stop a job, and not one that has ended meanwhile.
		w.meter.sample()
		if run, must := w.mustStop(); must && len(reported) == 0 {
			return run
		}
	}
}

// mustStop returns the run of a job that has passed a limit, by the figures so far.
func (w watcher) mustStop() (_ sandbox.Run, must bool) {
	limits := w.job.Profile.Limits
	charged, stalled := w.timer.Tick()
	switch {
	case w.meter.charged > limits.MemoryBytes:
		return w.measured(sandbox.OutOfMemory), true
	case clock.Pauses(w.job) && w.meter.cpu-stalled >= limits.Wall():
		return w.measured(sandbox.TimedOut), true
	case charged < limits.Wall():
		return sandbox.Run{}, false
	}
	run := w.atLimit()
	inOvertime := w.job.Graded && run.End == sandbox.Starved && charged < limits.Wall()+clock.MaxOvertime(limits.Wall())
	return run, !inOvertime
}

// ended returns the run of a job that exited, or whose sandbox ended without a word.
func (w watcher) ended(status int, exited bool) sandbox.Run {
	w.meter.sample()
	limits := w.job.Profile.Limits
	charged, _ := w.timer.Tick()
	used := w.meter.group.Usage(limits.MemoryBytes + overheadBytes)
	switch {
	case w.meter.charged > limits.MemoryBytes || (used.Killed && used.AtLimit):
		return w.measured(sandbox.OutOfMemory)
	case !exited:
		run := w.measured(sandbox.Vanished)
		run.Killed = used.Killed
		if !used.Measured { // its processes have gone, with what they used since the last reading
			run.Usage.CPUMS, run.Usage.MaxRSSBytes = nil, nil
		}
		return run
	case w.job.Graded && charged >= limits.Wall():
		return w.atLimit()
	}
	run := w.measured(sandbox.Exited)
	run.Status, run.Killed = status, used.Killed
	return run
}

// atLimit returns the run of a job that has passed its time limit.
func (w watcher) atLimit() sandbox.Run {
	wall, delay := w.times()
	return w.measured(clock.EndAtLimit(w.job, wall, delay))
}

func (w watcher) measured(end sandbox.End) sandbox.Run {
	wall, delay := w.times()
	usage := contracts.Usage{
		WallMS: new(wall.Milliseconds()), CPUMS: new(w.meter.cpu.Milliseconds()), MaxRSSBytes: new(w.meter.peak),
	}
	return sandbox.Run{End: end, Usage: usage, Delay: delay}
}

// times returns the time that counts against the job's limit, and the part of it that was kept from the job.
func (w watcher) times() (wall, delay time.Duration) {
	wall, stalled := w.timer.Tick()
	if clock.Pauses(w.job) {
		wall = max(wall, w.meter.cpu)
	}
	return wall, min(max(w.meter.delay, stalled), wall)
}
