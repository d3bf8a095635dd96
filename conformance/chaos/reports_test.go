package chaos_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// attemptTimeout is how long a caller stays with a gateway at first. It grows with each try, for a slow machine.
const attemptTimeout = 4 * time.Second

// persist repeats a request until the answer is definite. It starts at the gateway that has
// fewer requests in flight, so that one that is stuck holds up only some of the callers.
func persist[T any](w *world, request func(context.Context, *client.Client) (T, error)) (T, error) {
	first := rand.IntN(2)
	if w.gateways[first].requests.Load() > w.gateways[1-first].requests.Load() {
		first = 1 - first
	}
	for try, deadline := 0, time.Now().Add(stalled); ; try++ {
		gateway := w.gateways[(first+try)%2]
		ctx, cancel := context.WithTimeout(w.ctx, attemptTimeout+time.Duration(try)*time.Second)
		gateway.requests.Add(1)
		reply, err := request(ctx, gateway.client)
		gateway.requests.Add(-1)
		again := err != nil && ctx.Err() != nil && !errors.Is(err, errGivenUp) || contracts.IsAny(
			err, contracts.OutcomeUnknown, contracts.Unavailable, contracts.NoExecutor, contracts.Overloaded,
		)
		cancel()
		if !again || w.ctx.Err() != nil || time.Now().After(deadline) {
			return reply, err
		}
		time.Sleep(time.Duration(min(try, 10)) * 20 * time.Millisecond)
	}
}

// errGivenUp ends a call whose only request was refused.
var errGivenUp = errors.New("the ID was given up")

// denial is a client's report that nothing ran under an ID.
type denial struct {
	id  string
	err error
	// until is the length of the ledger that must have no start of the ID.
	until int64
}

// callOnce makes one call of the client, with its retries, and keeps any denial for verifyDenials (I12).
func (l *workload) callOnce(ctx context.Context, via *client.Client, c *call) (contracts.Receipt, error) {
	c.mu.Lock()
	c.sends++
	givenUp, repeat := c.givenUp, c.sends > 1
	c.mu.Unlock()
	if givenUp {
		return contracts.Receipt{}, errGivenUp
	}
	var before int64
	if repeat {
		before = l.tallies.catchUp()
	}
	receipt, err := via.Call(ctx, c.id, c.request())
	if errors.Is(err, contracts.OutcomeUnknown) {
		l.done.add("unknown outcomes that the client reported", 1)
		return receipt, err
	}
	refusal, refused := errors.AsType[*contracts.Error](err)
	if !refused || errors.Is(err, contracts.RestorePending) {
		return receipt, err
	}

	c.mu.Lock()
	givenUp = c.sends == 1
	c.givenUp = c.givenUp || givenUp
	c.mu.Unlock()
	switch {
	// A caller believes the refusal of an ID's only request, and moves on. So the ID must never start.
	case givenUp:
		l.deny(denial{c.id, err, math.MaxInt64})
		l.ended.add("refused as "+string(refusal.Code)+", and given up", 1)
		if !contracts.IsAny(err, contracts.Unavailable, contracts.NoExecutor, contracts.Overloaded) {
			l.violation(wrongAnswer, c.id, "a sound call was refused with %v", err)
		}
		time.Sleep(min(refusal.RetryAfter, time.Second))
		return receipt, errGivenUp
	// A gateway's own overloaded and unavailable speak for one request. Any other says that the ID was unused.
	case refusal.RetryAfter == 0 || !contracts.IsAny(err, contracts.Overloaded, contracts.Unavailable):
		l.deny(denial{c.id, err, before})
	}
	return receipt, err
}

func (l *workload) deny(d denial) {
	l.done.add("reports of the client that nothing ran", 1)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.denials = append(l.denials, d)
}

// verifyDenials holds every report that nothing ran to the ledger.
func (l *workload) verifyDenials() {
	for _, d := range l.denials {
		if seen := l.tallies.of(d.id); seen.starts > 0 && seen.startedAt < d.until {
			l.violation(falseReceipt, d.id, "it ran, but the client reported that nothing did: %v", d.err)
		}
	}
}
