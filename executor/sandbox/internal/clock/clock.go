// Package clock measures the time that counts against a job's limit, and says whose doing it is when that is passed.
package clock

import (
	"context"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/internal/wait"
)

const (
	// maxPause bounds the life of a job that waits for something which never comes.
	maxPause = time.Hour
	// The clock ticks to find when the executor itself is not running: a tick is then at least minStall late.
	tickInterval = 100 * time.Millisecond
	minStall     = 250 * time.Millisecond
)

// Clock measures the time that counts against a job's limit. It is safe for concurrent use.
type Clock struct {
	mu      sync.Mutex
	started time.Time
	// paused is the length of the pauses that have ended. Another began at pausedAt if there are waiters.
	paused   time.Duration
	pausedAt time.Time
	waiters  int
	// stalled is the charged time in which the executor was not running, up to the last tick.
	stalled time.Duration
	ticked  time.Duration
}

// Pause stops the clock until every pause has been resumed.
func (c *Clock) Pause() (resume func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiters++
	if c.waiters == 1 {
		c.pausedAt = time.Now()
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.waiters--
		if c.waiters == 0 {
			c.paused += time.Since(c.pausedAt)
		}
	}
}

// Tick returns the time that counts against the limit, and the part of it in which the executor was not running.
func (c *Clock) Tick() (charged, stalled time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	paused := c.paused
	if c.waiters > 0 {
		paused += time.Since(c.pausedAt)
	}
	charged = max(0, time.Since(c.started)-min(paused, maxPause))
	if gap := charged - c.ticked; gap >= tickInterval+minStall {
		c.stalled += gap
	}
	c.ticked = charged
	return charged, c.stalled
}

// Start starts the clock, and returns a context that ends when it reaches a limit. It ticks until it is stopped.
func (c *Clock) Start(ctx context.Context, limit time.Duration) (limited context.Context, stop func()) {
	const shortestSleep = 5 * time.Millisecond // or a pause just short of the limit would spin
	c.started = time.Now()
	ticking, stop := context.WithCancel(context.WithoutCancel(ctx))
	limited, expire := context.WithCancel(ctx)
	go func() {
		defer expire()
		for ticking.Err() == nil {
			sleep := tickInterval
			if charged, _ := c.Tick(); charged >= limit {
				expire()
			} else {
				sleep = min(sleep, max(limit-charged, shortestSleep))
			}
			wait.Sleep(ticking, sleep)
		}
	}()
	return limited, stop
}
