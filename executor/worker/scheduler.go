package worker

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

const (
	// While a call is queued for a slot, the running ones are asked this often whether they are waiting.
	pollInterval = 20 * time.Millisecond
	// A call that was waiting may have woken since, so its answer is good only for this long.
	waitingTTL = 5 * pollInterval
)

// scheduler decides when calls start. A call needs a slot, and room in memory.
//
// A slot stands for the processor, so a call that is waiting does not count as having one. A free slot goes to the
// tenant that has fewest, and no tenant gets the last quarter of them.
//
// Each depth of artifact has its own slots, and has room for that many calls whatever their memory. A composite
// waits only for shallower ones, so it never holds what its children need.
type scheduler struct {
	slots int
	// processors bounds the demand of a tenant's calls once they outnumber its slots, since all may compute at once.
	processors float64
	// memory is nil if no more calls may run than there are slots.
	memory *memory

	mu    sync.Mutex
	pools [contracts.MaxDepth + 1]pool
	// reserved is the sum of the running calls' memory limits.
	reserved int64
	// short is whether a call lacks only a slot or free memory, and polling whether poll is running for that reason.
	short, polling bool
}

// pool is the calls of one depth, each in order of arrival.
type pool struct{ queued, running []*claim }

// claim is one call's place in a scheduler.
type claim struct {
	tenant string
	depth  int
	// bytes is its profile's memory limit.
	bytes  int64
	demand *demand

	granted chan struct{}
	room    room
	// waiting is the runner's, if it has one. The call has no slot until waitingUntil.
	waiting      func() bool
	waitingUntil time.Time
}

// room says by which rule a call has its memory.
type room int

const (
	// slotRoom is what each slot has, whatever the memory.
	slotRoom room = iota
	budgetRoom
	// overcommitRoom is for a tenant's only call, whose limit is over the budget.
	overcommitRoom
)

// share is the most of something that one tenant may hold.
func share(total int) int { return max(1, total*3/4) }

// take waits for a claim's turn, and reports whether that came before ctx ended.
func (s *scheduler) take(ctx context.Context, c *claim) bool {
	p := &s.pools[c.depth]
	c.granted = make(chan struct{})
	s.mu.Lock()
	p.queued = append(p.queued, c)
	s.grant()
	s.mu.Unlock()

	select {
	case <-c.granted:
		return true
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(p.queued, c) {
		return true // granted meanwhile
	}
	p.queued = without(p.queued, c)
	s.grant() // it may have kept smaller calls back
	return false
}

func (s *scheduler) free(c *claim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.pools[c.depth]
	p.running = without(p.running, c)
	s.reserved -= c.bytes
	s.grant()
}

// watch notes how to ask whether a running call is waiting.
func (s *scheduler) watch(c *claim, waiting func() bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.waiting = waiting
}

func without(claims []*claim, c *claim) []*claim {
	return slices.DeleteFunc(claims, func(other *claim) bool { return other == c })
}

// grant starts every call that can start. It needs s.mu.
func (s *scheduler) grant() {
	s.short = false
	for depth := range s.pools {
		p := &s.pools[depth]
		for c := s.next(p); c != nil; c = s.next(p) {
			p.queued, p.running = without(p.queued, c), append(p.running, c)
			s.reserved += c.bytes
			close(c.granted)
		}
	}
	if s.short && !s.polling && s.memory != nil {
		s.polling = true
		go s.poll()
	}
}

// next returns the queued call that should start now, if there is one.
func (s *scheduler) next(p *pool) *claim {
	if len(p.queued) == 0 {
		return nil
	}
	all, tenants := s.count(p)
	// Once a call waits for memory, those behind it leave the budget alone. Small calls would otherwise starve it.
	budgetHeld := false
	for _, c := range inTurn(p.queued, tenants) {
		own := tenants[c.tenant]
		switch {
		case all.calls < s.slots && own.calls < share(s.slots):
			c.room = slotRoom
		case s.memory == nil:
			continue
		case own.bytes > 0 && s.reservedBy(c.tenant)+c.bytes > s.memory.tenantBudget():
			continue
		case own.bytes > 0 && own.processors+c.demand.processors() > s.processors:
			continue
		case !budgetHeld && s.reserved+c.bytes <= s.memory.budget(c.depth) && s.hasFree(c, budgetRoom):
			c.room = budgetRoom
		case own.bytes == 0 && s.hasFree(c, overcommitRoom):
			c.room = overcommitRoom
		default:
			budgetHeld = true
			s.short = s.short || own.bytes == 0 // other programs may give memory back
			continue
		}
		if all.busy < s.slots && own.busy < share(s.slots) {
			return c
		}
		s.short = true
	}
	return nil
}

// reservedBy is the sum of a tenant's running calls' memory limits, at every depth.
func (s *scheduler) reservedBy(tenant string) int64 {
	return s.sumLimits(func(c *claim) bool { return c.tenant == tenant })
}

// hasFree reports whether a call's limit is really unused, beside those of the running
// calls that started by the same rule. They may not have taken their memory yet.
func (s *scheduler) hasFree(c *claim, by room) bool {
	return s.memory.hasFree(c.bytes + s.sumLimits(func(other *claim) bool { return other.room == by }))
}

func (s *scheduler) sumLimits(counts func(*claim) bool) (bytes int64) {
	for _, p := range s.pools {
		for _, c := range p.running {
			if counts(c) {
				bytes += c.bytes
			}
		}
	}
	return bytes
}

// load is what some running calls hold.
type load struct {
	// calls leaves out the overcommitted ones, or a stream of those could starve a large call. busy have slots.
	calls, busy int
	bytes       int64
	processors  float64
}

func (s *scheduler) count(p *pool) (all load, tenants map[string]load) {
	now, tenants := time.Now(), map[string]load{}
	for _, c := range p.running {
		own := tenants[c.tenant]
		own.bytes += c.bytes
		own.processors += c.demand.processors()
		// One tenant's calls, however many, leave the last quarter to others.
		if c.room != overcommitRoom {
			own.calls++
			if own.calls <= share(s.slots) {
				all.calls++
			}
		}
		// A tenant whose calls have all woken at once still leaves the last quarter to others.
		if !now.Before(c.waitingUntil) {
			own.busy++
			if own.busy <= share(s.slots) {
				all.busy++
			}
		}
		tenants[c.tenant] = own
	}
	return all, tenants
}

// inTurn returns each tenant's oldest queued call, starting with the tenants that hold least.
func inTurn(queued []*claim, tenants map[string]load) (oldest []*claim) {
	seen := map[string]bool{}
	for _, c := range queued {
		if !seen[c.tenant] {
			seen[c.tenant] = true
			oldest = append(oldest, c)
		}
	}
	slices.SortStableFunc(oldest, func(a, b *claim) int {
		first, second := tenants[a.tenant], tenants[b.tenant]
		return cmp.Or(cmp.Compare(first.busy, second.busy), cmp.Compare(first.calls, second.calls))
	})
	return oldest
}

// poll takes the slots of waiting calls, for as long as another call needs one.
func (s *scheduler) poll() {
	for s.regrant(s.findWaiting()) {
		time.Sleep(pollInterval)
	}
}

// findWaiting asks the runner about each running call. That may be slow, so it is done without the lock.
func (s *scheduler) findWaiting() map[*claim]bool {
	probes := map[*claim]func() bool{}
	s.mu.Lock()
	for _, p := range s.pools {
		for _, c := range p.running {
			probes[c] = c.waiting
		}
	}
	s.mu.Unlock()
	found := map[*claim]bool{}
	for c, waiting := range probes {
		found[c] = waiting != nil && waiting()
	}
	return found
}

// regrant acts on what findWaiting found, and reports whether polling goes on.
func (s *scheduler) regrant(found map[*claim]bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c, waiting := range found {
		c.waitingUntil = time.Time{}
		if waiting {
			c.waitingUntil = time.Now().Add(waitingTTL)
		}
	}
	s.grant()
	s.polling = s.short
	return s.polling
}
