package cli

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/internal/wait"
)

const (
	// firstWindow is a tenant's default limit on calls in flight.
	firstWindow, largestWindow = 32, 1024
	// probeInterval is how often a window grows by time alone, since calls that take minutes say nothing sooner.
	probeInterval = time.Second
)

// window bounds a batch's requests in flight, near the most that the server takes. Like TCP's, it
// doubles in each round until the first refusal, shrinks at each refusal, and then grows slowly.
type window struct {
	mu       sync.Mutex
	size     float64
	inFlight int
	// quietFrom is when the last refusal's Retry-After ends, or zero before any.
	quietFrom time.Time
	// waiting is in the inputs' order, so that a refused input goes before later ones.
	waiting []turn
}

type turn struct {
	number int
	given  chan struct{}
}

// acquire waits for a place for an input. Whether or not ctx ends first, release must follow.
func (w *window) acquire(ctx context.Context, number int) bool {
	mine := turn{number, make(chan struct{})}
	w.mu.Lock()
	at, _ := slices.BinarySearchFunc(w.waiting, number, func(t turn, number int) int { return t.number - number })
	w.waiting = slices.Insert(w.waiting, at, mine)
	w.admit()
	w.mu.Unlock()
	select {
	case <-mine.given:
	case <-ctx.Done():
		w.mu.Lock()
		defer w.mu.Unlock()
		if at := slices.Index(w.waiting, mine); at >= 0 {
			w.waiting, w.inFlight = slices.Delete(w.waiting, at, at+1), w.inFlight+1
		}
	}
	return ctx.Err() == nil
}

// release gives up the place of an input that has its answer.
func (w *window) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.quietFrom.IsZero() {
		w.grow(1)
	} else {
		w.grow(1 / w.size)
	}
	w.inFlight--
	w.admit()
}

// backOff follows a refusal for load, and returns when the input may be sent again, or false if ctx has ended.
// That is when another call ends, and so frees a place at the server. With no other, it is after retryAfter.
func (w *window) backOff(ctx context.Context, number int, retryAfter time.Duration) bool {
	retryAfter = max(retryAfter, probeInterval)
	w.mu.Lock()
	others := w.inFlight - 1
	// The others are what the server holds. Staying below that leaves room for the tenant's other callers.
	w.size = max(1, min(w.size, float64(others)*7/8))
	w.quietFrom = time.Now().Add(retryAfter)
	if others == 0 {
		w.mu.Unlock()
		return wait.Sleep(ctx, retryAfter)
	}
	w.inFlight--
	w.mu.Unlock()
	return w.acquire(ctx, number)
}

// probe grows the window while nothing is refused, until ctx ends.
func (w *window) probe(ctx context.Context) {
	for wait.Sleep(ctx, probeInterval) {
		w.mu.Lock()
		if time.Now().After(w.quietFrom) {
			w.grow(max(1, w.size/8))
			w.admit()
		}
		w.mu.Unlock()
	}
}

// grow does nothing unless the window is what holds the batch back.
func (w *window) grow(by float64) {
	if len(w.waiting) > 0 {
		w.size = min(w.size+by, largestWindow)
	}
}

func (w *window) admit() {
	for len(w.waiting) > 0 && w.inFlight < int(w.size) {
		close(w.waiting[0].given)
		w.waiting, w.inFlight = slices.Delete(w.waiting, 0, 1), w.inFlight+1
	}
}
