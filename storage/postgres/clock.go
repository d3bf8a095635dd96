package postgres

import (
	"context"
	"sync"
	"time"
)

const (
	// A server reuses a reading of the database's clock for readingLife, if it arrived within maxReadingDelay.
	// So the server is at most that delay behind, and is never ahead but for drift.
	maxReadingDelay = 2 * time.Millisecond
	readingLife     = 5 * time.Second
)

// clock spares most commits a round trip.
type clock struct {
	mu sync.Mutex
	// reading is what the database said, at the moment taken on this machine's clock.
	reading, taken time.Time
	latest         time.Time
}

// Now implements storage.Store with the database's clock.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	if now, known := s.clock.estimate(); known {
		return now, nil
	}
	var reading time.Time
	asked := time.Now()
	if err := s.db.GetContext(ctx, &reading, `SELECT clock_timestamp()`); err != nil {
		return time.Time{}, err
	}
	return s.clock.set(reading.UTC(), asked, time.Now()), nil
}

func (c *clock) estimate() (now time.Time, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	local := time.Now()
	// The monotonic clock stands still while a machine sleeps, and the wall clock does not.
	age, wallAge := local.Sub(c.taken), local.Round(0).Sub(c.taken)
	if age > readingLife || (wallAge-age).Abs() > maxReadingDelay {
		return now, false
	}
	return c.advance(c.reading.Add(age).Truncate(time.Microsecond)), true
}

func (c *clock) set(reading, asked, answered time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if answered.Sub(asked) <= maxReadingDelay {
		c.reading, c.taken = reading, answered
	}
	return c.advance(reading)
}

// advance hides the small step back that a new reading can bring.
func (c *clock) advance(now time.Time) time.Time {
	if behind := c.latest.Sub(now); behind < 0 || behind > time.Second {
		c.latest = now
	}
	return c.latest
}
