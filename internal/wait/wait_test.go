package wait_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qilbee-tools/platform/internal/wait"
)

func TestPollReturnsTheLastReading(t *testing.T) {
	failure := errors.New("unreadable")
	for name, c := range map[string]struct {
		limit, timeout, took time.Duration
		doneAt, failAt, last int
		err                  error
	}{
		"done":          {limit: time.Hour, timeout: time.Hour, doneAt: 3, last: 3, took: 4 * time.Second},
		"failed":        {limit: time.Hour, timeout: time.Hour, failAt: 2, last: 2, took: 2 * time.Second, err: failure},
		"no time":       {timeout: time.Hour, last: 1},
		"limit passed":  {limit: 3 * time.Second, timeout: time.Hour, last: 3, took: 3 * time.Second},
		"context ended": {limit: time.Hour, timeout: 3 * time.Second, last: 2, took: 3 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), c.timeout)
			defer cancel()
			start, readings := time.Now(), 0
			last, err := wait.Poll(ctx, c.limit, 2*time.Second, func() (int, bool, error) {
				readings++
				if readings == c.failAt {
					return readings, false, failure
				}
				return readings, readings == c.doneAt, nil
			})
			if last != c.last || !errors.Is(err, c.err) || time.Since(start) != c.took {
				t.Errorf("%s: reading %d and %v after %v", name, last, err, time.Since(start))
			}
		})
	}
}
