package sandbox

import (
	"context"
	"sync"
	"time"
)

// maxPause bounds the life of a job that waits for something which never comes.
const maxPause = time.Hour

// Clock measures the time that counts against a job's limit. It is safe for concurrent use.
type Clock struct {
	mu      sync.Mutex
	started time.Time
	// paused is the length of the pauses that have ended. Another began at pausedAt if there are waiters.
	paused   time.Duration
	pausedAt time.Time
	waiters  int
}

// Pause stops the clock until every pause has been resumed.
func (c *Clock) Pause() (resume func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiters++; c.waiters == 1 {
		c.pausedAt = time.Now()
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.waiters--; c.waiters == 0 {
			c.paused += time.Since(c.pausedAt)
		}
	}
}

func (c *Clock) charged() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	paused := c.paused
	if c.waiters > 0 {
		paused += time.Since(c.pausedAt)
	}
	return max(0, time.Since(c.started)-min(paused, maxPause))
}

// start starts the clock, and returns a context that ends when it reaches a limit.
func (c *Clock) start(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	const shortestSleep = 5 * time.Millisecond // or a pause just short of the limit would spin
	c.started = time.Now()
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for left := limit; left > 0 && ctx.Err() == nil; left = limit - c.charged() {
			select {
			case <-time.After(max(left, shortestSleep)):
			case <-ctx.Done():
			}
		}
	}()
	return ctx, cancel
}
