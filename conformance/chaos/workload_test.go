package chaos_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"hash/maphash"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// call is all that has been acknowledged about one ID. There are millions, so it is small.
type call struct {
	id, tool string
	nap      time.Duration
	// waits is false for one that is to be cancelled.
	waits bool

	mu                 sync.Mutex
	givenUp, cancelled bool
	sends              int32
	reservedAt         int64
	// final is a hash of its final receipt.
	final uint64
}

// workload makes the calls.
type workload struct {
	*world
	releases map[string]*releases
	// revisions are by artifact. canaries has the artifact of each canary.
	revisions, canaries sync.Map

	mu      sync.Mutex
	calls   []*call
	denials []denial
	// settled has every receipt that was read at the end, by ID.
	settled map[string]settlement
	phase   string

	// receipted counts the calls that have a receipt.
	inFlight, receipted atomic.Int64
	// steps grows with any work, in any phase.
	steps atomic.Int64
	// struck and moved say that the faults and the changes of releases are over.
	struck, moved atomic.Bool
	// landed counts faults, ended calls by tool and state, and done whatever else is reported.
	landed, ended, done counter
	// background has the duplicates, which no caller waits for.
	background sync.WaitGroup
	halted     sync.Once
}

func newWorkload(w *world) *workload {
	return &workload{world: w, releases: map[string]*releases{}, settled: map[string]settlement{}}
}

const callPrefix = "call-"

func (l *workload) add(choose func(*call, *rand.Rand)) (*call, *rand.Rand) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c, random := &call{id: callPrefix + strconv.Itoa(len(l.calls)), tool: scriptedTool}, randomFor(len(l.calls))
	choose(c, random)
	l.calls = append(l.calls, c)
	return c, random
}

// sandboxTools are in the shares in which they are called.
var sandboxTools = slices.Concat(
	slices.Repeat([]string{effectTool}, 24),
	slices.Repeat([]string{secretTool, fileTool}, 3),
	[]string{pureTool, compositeTool},
)

func (l *workload) choose(c *call, random *rand.Rand) {
	// Some calls in a sandbox have no effect, so there are more than were asked for.
	enough := int(l.receipted.Load()) >= *callCount
	if random.IntN(*callCount) < *sandboxCount*11/10 || (enough && int(l.tallies.sandboxed.Load()) < *sandboxCount) {
		c.tool = sandboxTools[random.IntN(len(sandboxTools))]
	}
	switch dice := random.IntN(100); {
	case enough && c.tool == scriptedTool: // only there for the last faults to hit
		c.nap, c.waits = 3*seenRunning, true
	case dice < 1:
		c.nap = untilCancelled
	case dice < 2: // to be cancelled, in a race with its end
		c.nap = time.Duration(random.IntN(40)) * time.Millisecond
	case dice < 4:
		c.nap, c.waits = seenRunning, true
	default:
		c.waits = true
	}
}

func (l *workload) callUntilDone() {
	for l.ctx.Err() == nil && (int(l.receipted.Load()) < *callCount || int(l.tallies.sandboxed.Load()) < *sandboxCount ||
		!l.struck.Load() || !l.moved.Load()) {
		l.play(l.add(l.choose))
	}
}

// content is that of the file that a call is given.
func (c *call) content() []byte { return bytes.Repeat([]byte(c.id+"\n"), 100) }

func (c *call) given() contracts.File {
	return must(client.DescribeFile("given.txt", bytes.NewReader(c.content())))
}

func (c *call) request() contracts.CallRequest {
	in, wait := input{Tag: c.id, NapMS: c.nap.Milliseconds()}, int64(0)
	if c.tool == fileTool {
		in.Given = new(c.given())
	}
	if c.waits {
		wait = time.Second.Milliseconds()
	}
	return contracts.CallRequest{Tool: c.tool, Input: must(json.Marshal(in)), WaitMS: &wait}
}

var hashSeed = maphash.MakeSeed()

// observe holds a receipt to all that was acknowledged before it was asked for, and to the ledger.
func (l *workload) observe(
	c *call,
	ask func(context.Context, *client.Client) (contracts.Receipt, error),
) contracts.Receipt {
	c.mu.Lock()
	wasReserved, wasFinal, wasCancelled := c.reservedAt != 0, c.final != 0, c.cancelled
	c.mu.Unlock()
	receipt, err := persist(l.world, ask)
	switch {
	case errors.Is(err, errGivenUp):
		return contracts.Receipt{}
	case errors.Is(err, contracts.RestorePending):
		l.halted.Do(l.reportLostCalls)
		return contracts.Receipt{}
	case err != nil && wasReserved && errors.Is(err, contracts.NotFound):
		l.violation(lostWrite, c.id, "it had a receipt, and now gives %v", err)
		return contracts.Receipt{}
	case err != nil:
		l.violation(wrongAnswer, c.id, "%v", err)
		return contracts.Receipt{}
	}
	l.steps.Add(1)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reservedAt == 0 {
		l.receipted.Add(1)
	} else if c.reservedAt != receipt.ReservedAt.UnixNano() || (wasCancelled && !receipt.CancelRequested) ||
		(wasFinal && !receipt.State.Final()) {
		l.violation(lostWrite, c.id, "a reservation, a cancel or an end is gone from %s", show(receipt))
	}
	c.reservedAt, c.cancelled = receipt.ReservedAt.UnixNano(), c.cancelled || receipt.CancelRequested
	if outcome := receipt; receipt.State.Final() {
		outcome.Late = nil
		sum := maphash.Bytes(hashSeed, must(json.Marshal(outcome)))
		if c.final == 0 {
			l.judge(receipt, c.id)
		} else if c.final != sum {
			l.violation(falseReceipt, c.id, "its final receipt changed, to %s", show(receipt))
		}
		c.final = sum
	}
	return receipt
}

func show(r contracts.Receipt) string { return string(must(json.Marshal(r))) }

func (l *workload) send(c *call) contracts.Receipt {
	return l.observe(c, func(ctx context.Context, via *client.Client) (contracts.Receipt, error) {
		return l.callOnce(ctx, via, c)
	})
}

// play makes one call, and whatever else the seed has in store for it.
func (l *workload) play(c *call, random *rand.Rand) {
	l.inFlight.Add(1)
	defer l.inFlight.Add(-1)
	dice, floor := random.IntN(100), l.releases[c.tool].floor()
	if c.tool == fileTool {
		_, err := persist(l.world, func(ctx context.Context, via *client.Client) (any, error) {
			return nil, via.PutFile(ctx, c.given(), bytes.NewReader(c.content()))
		})
		if err != nil {
			l.violation(wrongAnswer, c.id, "the upload of its file gave %v", err)
		}
	}
	if dice < 3 {
		l.done.add("duplicates", 1)
		l.spawn(&l.background, func() { l.send(c) })
	}
	receipt := l.send(c)
	if receipt.ID == "" {
		return
	}
	artifact := receipt.ArtifactDigest
	if receipt.Canary != "" {
		artifact = ""
	}
	l.releases[c.tool].saw(c.id, floor, *receipt.Release, artifact)

	switch {
	case !c.waits:
		l.done.add("cancels", 1)
		l.observe(c, func(ctx context.Context, via *client.Client) (contracts.Receipt, error) {
			return via.Cancel(ctx, c.id)
		})
	case dice >= 97:
		l.repeatEarlier(random)
	case dice == 50:
		l.done.add("conflicts", 1)
		_, err := persist(l.world, func(ctx context.Context, via *client.Client) (contracts.Receipt, error) {
			return via.Call(ctx, c.id, contracts.CallRequest{Tool: c.tool, Input: []byte(`{"tag": "another"}`)})
		})
		if !errors.Is(err, contracts.IdempotencyConflict) {
			l.violation(lostWrite, c.id, "another input gave %v", err)
		}
	}
}

// repeatEarlier repeats a call that has a receipt, and that its executor has often pruned by now.
func (l *workload) repeatEarlier(random *rand.Rand) {
	l.mu.Lock()
	c := l.calls[random.IntN(len(l.calls))]
	l.mu.Unlock()
	c.mu.Lock()
	reserved := c.reservedAt != 0
	c.mu.Unlock()
	if reserved {
		l.done.add("duplicates", 1)
		l.send(c)
	}
}
