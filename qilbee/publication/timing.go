package publication

import (
	"context"
	"time"
)

// shortestHiddenRun is the least that running hidden cases appears to take.
const shortestHiddenRun = 2 * time.Second

// padDuration returns once the time since start is 2, 4, 8... seconds, or ctx ends. A tool chooses
// how long it takes on hidden cases, and could spell them out that way (R6). Holding back the verdict
// itself leaves nothing finer to see in a wait, a list, a cancel, a publish or the queue behind it.
func padDuration(ctx context.Context, start time.Time) {
	padded := shortestHiddenRun
	for taken := time.Since(start); padded < taken; {
		padded *= 2
	}
	select {
	case <-time.After(time.Until(start.Add(padded))):
	case <-ctx.Done():
	}
}
