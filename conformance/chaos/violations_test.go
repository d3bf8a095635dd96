package chaos_test

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// The kinds of violation.
const (
	secondEffect = "second effect"
	falseReceipt = "false receipt"
	lostWrite    = "lost write"
	wrongAnswer  = "wrong answer"
)

// printedViolations is how many of each kind are printed. The rest are only counted.
const printedViolations = 100

// run reports what goes wrong. A violation of a guarantee lets it go on, and a failure of its own ends ctx.
type run struct {
	*testing.T
	ctx   context.Context
	abort context.CancelFunc
	began time.Time

	violations counter
	historyMu  sync.Mutex
	history    []string
}

func newRun(t *testing.T) *run {
	r := &run{T: t, began: time.Now()}
	r.ctx, r.abort = context.WithCancel(t.Context())
	return r
}

func (r *run) elapsed() time.Duration { return time.Since(r.began).Round(100 * time.Millisecond) }

func (r *run) noteFault(description string) {
	r.historyMu.Lock()
	defer r.historyMu.Unlock()
	r.history = append(r.history, fmt.Sprintf("%s %s", time.Now().UTC().Format("15:04:05.0"), description))
}

func (r *run) recentFaults() string {
	r.historyMu.Lock()
	defer r.historyMu.Unlock()
	return strings.Join(r.history[max(0, len(r.history)-12):], "; ")
}

func (r *run) violation(kind, id, format string, args ...any) {
	if r.ctx.Err() == nil && r.violations.add(kind, 1) <= printedViolations {
		r.Errorf("VIOLATION, %s: %s: %s\nrecent faults: %s", kind, id, fmt.Sprintf(format, args...), r.recentFaults())
	}
}

// guard turns a panic into the end of the run, so that the test still cleans up.
func (r *run) guard(do func()) {
	defer func() {
		if cause := recover(); cause != nil && r.ctx.Err() == nil {
			r.Errorf("the run cannot go on: %v\nrecent faults: %s\n%s", cause, r.recentFaults(), debug.Stack())
			r.abort()
		}
	}()
	do()
}

func (r *run) spawn(group *sync.WaitGroup, do func()) { group.Go(func() { r.guard(do) }) }

// retry repeats a step of the run's own until it works.
func (r *run) retry(step func() error) {
	for deadline := time.Now().Add(stalled); ; time.Sleep(50 * time.Millisecond) {
		err := step()
		if err == nil {
			return
		}
		if r.ctx.Err() != nil || time.Now().After(deadline) {
			panic(err)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// counter counts by name. It is safe for concurrent use.
type counter struct {
	mu     sync.Mutex
	counts map[string]int
}

func (c *counter) add(name string, n int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	c.counts[name] += n
	return c.counts[name]
}

func (c *counter) of(name string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts[name]
}

func (c *counter) total() (sum int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.counts {
		sum += n
	}
	return sum
}

func (c *counter) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(c.counts)) {
		fmt.Fprintf(&lines, "\n%9d  %s", c.counts[name], name)
	}
	return lines.String()
}
