// Package transfer bounds the memory that large messages take in a process, and
// the time for which a slow peer can hold it.
package transfer

import (
	"context"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

const (
	// Small is the size up to which a message is not counted, and so never waits.
	Small = 64 << 10
	// budgetBytes is for the messages themselves. Working on one takes a few times its size.
	budgetBytes = 128 << 20
	// reserveBytes must stay free when an owner exceeds its share, so that two large messages leave room for a third.
	reserveBytes = 8 << 20
	// maxWait is how long a message waits for room.
	maxWait = 5 * time.Second
)

// Budget shares 128 MiB among the large messages in flight. An owner gets one
// message, or as many as leave the same amount free, so one alone gets half.
// The zero value is ready, and it is safe for concurrent use.
type Budget struct {
	mu    sync.Mutex
	used  int
	owned map[string]int
	// freed is closed when bytes are given back. It is nil while nobody waits.
	freed chan struct{}
}

// claim is the part of a budget that one piece of work holds. The budget's mu guards it.
type claim struct {
	budget *Budget
	owner  string
	bytes  int
	ended  bool
}

// handle is a claim as a context carries it. Work that is nested in other work may only grow the claim.
type handle struct {
	*claim
	nested bool
}

type handleKey struct{}

// Open returns a context that carries an empty claim, for Resize and Read. Call
// end when the work is done. Within other work on the same budget it shares that
// work's claim, since waiting for a second one could wait on the first.
func (b *Budget) Open(ctx context.Context, owner string) (_ context.Context, end func()) {
	if outer, ok := ctx.Value(handleKey{}).(handle); ok && outer.budget == b {
		return context.WithValue(ctx, handleKey{}, handle{outer.claim, true}), func() {}
	}
	c := &claim{budget: b, owner: owner}
	return context.WithValue(ctx, handleKey{}, handle{claim: c}), c.end
}

// Resize sets the size of the context's claim, if it has one. Growing waits for
// room for up to 5 s, and is then refused as contracts.Overloaded. Shrinking never fails.
func Resize(ctx context.Context, bytes int) error {
	h, ok := ctx.Value(handleKey{}).(handle)
	if !ok {
		return nil
	}
	if bytes <= Small {
		bytes = 0
	}
	// A message that is larger than any share still goes, alone.
	bytes = min(bytes, budgetBytes/2)
	freed := h.tryResize(bytes)
	if freed == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	for ; freed != nil; freed = h.tryResize(bytes) {
		select {
		case <-freed:
		case <-ctx.Done():
			return contracts.Overloaded.Retryf("too many large messages are in flight to make room for this one")
		}
	}
	return nil
}

// tryResize returns nil if it succeeded, and otherwise a channel that says when to try again.
func (h handle) tryResize(bytes int) <-chan struct{} {
	b := h.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	more := bytes - h.bytes
	if h.ended || more == 0 || (more < 0 && h.nested) {
		return nil
	}
	free, owned := budgetBytes-b.used-more, b.owned[h.owner]
	// An owner's only message may be larger than its share.
	if more < 0 || owned+more <= free || (owned == h.bytes && free >= reserveBytes) {
		h.add(more)
		return nil
	}
	if b.freed == nil {
		b.freed = make(chan struct{})
	}
	return b.freed
}

func (c *claim) end() {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	if c.bytes > 0 {
		c.add(-c.bytes)
	}
	c.ended = true
}

// add needs the budget's mu.
func (c *claim) add(bytes int) {
	b := c.budget
	if b.owned == nil {
		b.owned = map[string]int{}
	}
	c.bytes += bytes
	b.used += bytes
	b.owned[c.owner] += bytes
	if b.owned[c.owner] == 0 {
		delete(b.owned, c.owner)
	}
	if bytes < 0 && b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
