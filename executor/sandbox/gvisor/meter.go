package gvisor

import (
	"runtime"
	"time"

	"github.com/qilbee-tools/platform/executor/sandbox/internal/cgroup"
)

const (
	// kernelAllowance is how far a job may make gVisor's own memory grow before that counts against its limit.
	kernelAllowance = 64 << 20
	// A thread's wait shows only once it has ended, so delay is worked out over periods that are longer than most.
	delayPeriod = time.Second
)

// meter adds up what one job uses, from readings of its sandbox.
type meter struct {
	gauge *gauge
	group *cgroup.Group
	// first is the sandbox before the job, when its group had used groupCPU, and last is the newest reading.
	first, last reading
	groupCPU    time.Duration
	cpu         time.Duration
	// peak is the job's own memory, and charged is that with what it has cost gVisor's kernel beyond the allowance.
	peak, charged int64
	// period has the threads' times since periodStart, and delay is that of the periods before, and of this one.
	period              threadTimes
	periodStart         time.Time
	earlierDelay, delay time.Duration
}

func newMeter(in *instance) *meter {
	m := &meter{gauge: in.gauge, group: in.group, first: in.gauge.read(), groupCPU: in.group.CPUUsed()}
	m.last, m.periodStart = m.first, time.Now()
	m.sampleMemory()
	return m
}

// sampleMemory is much cheaper than sample.
func (m *meter) sampleMemory() {
	held := m.gauge.jobBytes()
	m.peak = max(m.peak, held)
	m.charged = max(m.charged, held+max(0, m.last.kernelBytes-m.first.kernelBytes-kernelAllowance))
}

func (m *meter) sample() {
	now := m.gauge.read()
	for id, times := range now.threads {
		before := m.last.threads[id]
		m.period.ran += max(0, times.ran-before.ran)
		m.period.waited += max(0, times.waited-before.waited)
	}
	m.last = now
	m.sampleMemory()
	// A group's count is exact, where that of processes is in ticks.
	if used := m.group.CPUUsed(); used > 0 {
		m.cpu = used - m.groupCPU
	} else {
		m.cpu = max(m.cpu, now.cpu-m.first.cpu)
	}
	elapsed := time.Since(m.periodStart)
	m.delay = m.earlierDelay + lostTime(m.period, elapsed, runtime.NumCPU())
	if elapsed >= delayPeriod {
		m.period, m.periodStart, m.earlierDelay = threadTimes{}, time.Now(), m.delay
	}
}

// lostTime is how much of a period other work took from some threads, on a machine with so many processors.
// Threads that sleep want no processor, and those that wait for each other get all that there is.
func lostTime(total threadTimes, period time.Duration, processors int) time.Duration {
	wanted := min(total.ran+total.waited, time.Duration(processors)*period)
	lost := max(0, wanted-total.ran)
	if wanted <= period {
		return lost
	}
	return time.Duration(float64(lost) * float64(period) / float64(wanted))
}
