package worker

import (
	"context"
	"slices"
	"sync"
)

// slots shares a worker among tenants. A free slot goes to the waiting tenant
// that holds fewest, and no tenant gets the last quarter of them, so that one
// tenant's long calls never keep another's from starting.
type slots struct {
	total int

	mu      sync.Mutex
	used    int
	held    map[string]int
	waiting []*claim
}

// share is the most of something that one tenant may hold.
func share(total int) int { return max(1, total*3/4) }

type claim struct {
	tenant  string
	granted chan struct{}
}

// take waits for a slot, and reports whether it got one before ctx ended.
func (s *slots) take(ctx context.Context, tenant string) bool {
	c := &claim{tenant, make(chan struct{})}
	s.mu.Lock()
	s.waiting = append(s.waiting, c)
	s.grant()
	s.mu.Unlock()

	select {
	case <-c.granted:
		return true
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.Index(s.waiting, c)
	if at >= 0 {
		s.waiting = slices.Delete(s.waiting, at, at+1)
	}
	return at < 0 // granted meanwhile
}

func (s *slots) free(tenant string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used--
	if s.held[tenant]--; s.held[tenant] == 0 {
		delete(s.held, tenant)
	}
	s.grant()
}

// grant needs s.mu.
func (s *slots) grant() {
	for s.used < s.total && len(s.waiting) > 0 {
		next := slices.MinFunc(s.waiting, func(a, b *claim) int { return s.held[a.tenant] - s.held[b.tenant] })
		if s.held[next.tenant] >= share(s.total) {
			return
		}
		s.waiting = slices.DeleteFunc(s.waiting, func(c *claim) bool { return c == next })
		s.used++
		s.held[next.tenant]++
		close(next.granted)
	}
}
