package chaos_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/gateway/client"
)

const tool = "tool"

// persist repeats a request, on one gateway and then the other, until the answer is definite.
func persist[T any](w *world, first int, request func(context.Context, *client.Client) (T, error)) (T, error) {
	for try, deadline := first, time.Now().Add(3*time.Minute); ; try++ {
		ctx, cancel := context.WithTimeout(w.Context(), 4*time.Second)
		reply, err := request(ctx, w.clients[try%2])
		cancel()
		if !contracts.IsAny(
			err, contracts.OutcomeUnknown, contracts.Unavailable, contracts.NoExecutor, contracts.Overloaded,
		) ||
			time.Now().After(deadline) {
			return reply, err
		}
		time.Sleep(time.Duration(min(try-first, 10)) * 10 * time.Millisecond)
	}
}

// call is all that has been acknowledged about one ID.
type call struct {
	id      string
	request contracts.CallRequest

	mu        sync.Mutex
	sends     int
	givenUp   bool
	cancelled bool
	reserved  time.Time
	final     digest.Digest
}

// workload makes the calls.
type workload struct {
	*world
	releases *releases
	calls    []*call
	// denials needs mu.
	denials []denial

	inFlight, done, duplicates, cancels, conflicts, unknowns atomic.Int64
}

func (l *workload) add(nap, wait time.Duration) {
	id := fmt.Sprint("call-", len(l.calls))
	l.calls = append(l.calls, &call{
		id: id,
		request: contracts.CallRequest{
			Tool:   tool,
			Input:  must(json.Marshal(input{id, nap})),
			WaitMS: new(wait.Milliseconds()),
		},
	})
}

// observe holds a receipt to all that was acknowledged before it was asked for.
func (l *workload) observe(c *call, ask func() (contracts.Receipt, error)) contracts.Receipt {
	c.mu.Lock()
	wasFinal, wasCancelled := c.final != "", c.cancelled
	c.mu.Unlock()
	receipt, err := ask()
	if errors.Is(err, errGivenUp) {
		return receipt
	}
	if err != nil {
		l.Errorf("%s: %v", c.id, err)
		return receipt
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if (!c.reserved.IsZero() && !c.reserved.Equal(receipt.ReservedAt)) || (wasCancelled && !receipt.CancelRequested) ||
		(wasFinal && !receipt.State.Final()) {
		l.Errorf("%s lost an acknowledged write: %+v", c.id, receipt)
	}
	c.reserved, c.cancelled = receipt.ReservedAt, c.cancelled || receipt.CancelRequested
	if outcome := receipt; receipt.State.Final() {
		outcome.Late = nil
		sum := must(digest.Of(outcome))
		if c.final != "" && c.final != sum {
			l.Errorf("the final receipt of %s changed, to %+v", c.id, receipt)
		}
		c.final = sum
	}
	return receipt
}

func (l *workload) send(c *call, gateway int) contracts.Receipt {
	return l.observe(c, func() (contracts.Receipt, error) {
		return persist(l.world, gateway, func(ctx context.Context, via *client.Client) (contracts.Receipt, error) {
			return l.callOnce(ctx, via, c)
		})
	})
}

// play makes one call, and whatever else the seed has in store for it.
func (l *workload) play(index int, random *rand.Rand) {
	c, gateway, began := l.calls[index], random.IntN(2), time.Now()
	l.inFlight.Add(1)
	defer l.done.Add(1)
	defer l.inFlight.Add(-1)

	var beside sync.WaitGroup
	defer beside.Wait()
	dice := random.IntN(100)
	if dice < 5 {
		l.duplicates.Add(1)
		beside.Go(func() { l.send(c, 1-gateway) })
	}
	receipt := l.send(c, gateway)
	if receipt.ID == "" {
		return
	}
	if index%20 == 0 && receipt.Release != nil {
		l.releases.record(began, change{}, seen{number: *receipt.Release, artifact: receipt.ArtifactDigest})
	}

	switch {
	case *c.request.WaitMS == 0:
		l.cancels.Add(1)
		l.observe(c, func() (contracts.Receipt, error) {
			return persist(
				l.world,
				1-gateway,
				func(ctx context.Context, via *client.Client) (contracts.Receipt, error) { return via.Cancel(ctx, c.id) },
			)
		})
	case dice >= 95:
		// Often of a call that its executor has since pruned.
		l.duplicates.Add(1)
		l.send(l.calls[random.IntN(index+1)], 1-gateway)
	case dice == 50:
		l.conflicts.Add(1)
		_, err := persist(l.world, gateway, func(ctx context.Context, via *client.Client) (contracts.Receipt, error) {
			return via.Call(ctx, c.id, contracts.CallRequest{Tool: tool, Input: []byte(`{}`)})
		})
		if !errors.Is(err, contracts.IdempotencyConflict) {
			l.Errorf("another input for %s gave %v", c.id, err)
		}
	}
}
