package clock

import (
	"time"

	"github.com/qilbee-tools/platform/executor/sandbox"
)

const (
	// A job in overtime is stopped after overtimeFactor times its limit, or minOvertime if that is longer.
	overtimeFactor = 5
	minOvertime    = 30 * time.Second
	// Without overtime, nothing shows whether a job would have ended. It is
	// starved only if it lost half of its time, and at least clearDelay.
	clearDelay = 5 * time.Second
)

// MaxOvertime bounds how long a graded job goes on past its limit.
func MaxOvertime(limit time.Duration) time.Duration { return max(overtimeFactor*limit, minOvertime) }

// MaxAllowance bounds the time that a delayed job gets beyond its delay, for the error in measuring that.
// It gets no more than the delay again, so that on an idle machine the limit is exact.
func MaxAllowance(limit time.Duration) time.Duration { return limit / 10 }

// Pauses reports whether a service may stop the job's clock.
func Pauses(job sandbox.Job) bool {
	for _, service := range job.Services {
		if service.Pauses {
			return true
		}
	}
	return false
}

// EndAtLimit says whose doing it is that a job passed its time limit.
func EndAtLimit(job sandbox.Job, wall, delay time.Duration) sandbox.End {
	limit, had := job.Profile.Limits.Wall(), wall-delay
	if (job.Graded && had < limit+min(delay, MaxAllowance(limit))) || (had < limit/2 && delay >= clearDelay) {
		return sandbox.Starved
	}
	return sandbox.TimedOut
}
