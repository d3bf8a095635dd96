// Package chaos_test makes calls while it breaks everything under them, and then
// checks the guarantees against what it counted outside. The seed fixes the
// calls and the faults, but not their timing.
package chaos_test

import (
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/gateway/client"
)

var (
	seed       = flag.Uint64("chaos.seed", 1, "the seed")
	callCount  = flag.Int("chaos.calls", 2000, "how many calls to make")
	faultCount = flag.Int("chaos.faults", len(faults), "how many faults must land while they are made")
)

const (
	callers      = 32
	settleWithin = 30 * time.Second
	// patience lets the client retry, and wait out a Retry-After of a second, before a caller tries the other gateway.
	patience = 1500 * time.Millisecond
	// retention is short, so that journals are pruned all through the run.
	retention = 2 * time.Second
)

func randomFor(stream int) *rand.Rand { return rand.New(rand.NewPCG(*seed, uint64(stream))) }

func TestChaos(t *testing.T) {
	w := newWorld(t)
	l := &workload{world: w, releases: &releases{world: w, origin: time.Now(), sources: map[digest.Digest]string{}}}
	l.releases.publish(0)
	for random := randomFor(-1); len(l.calls) < *callCount; {
		switch dice := random.IntN(100); {
		case dice < 1: // to be cancelled, even on a machine so busy that every race is lost
			l.add(3*time.Second, 0)
		case dice < 2: // to be cancelled, in a race with its end
			l.add(time.Duration(random.IntN(40))*time.Millisecond, 0)
		case dice < 4: // long enough to be seen running
			l.add(300*time.Millisecond, time.Second)
		default:
			l.add(0, time.Second)
		}
	}

	w.setProxyErrorRate(usualErrorRate)
	began := time.Now()
	var struck map[string]int
	var others sync.WaitGroup
	others.Go(func() { struck = l.strike() })
	for i := range 3 {
		others.Go(func() { l.moveReleases(randomFor(-2 - i)) })
	}
	l.each(0, func(i int) { l.play(i, randomFor(i)) })
	took := time.Since(began)
	others.Wait()
	w.setProxyErrorRate(0)
	if t.Failed() {
		l.verifyDenials()
		return
	}

	stranded, settling := l.strandAndHeal()
	l.verifyDenials()
	all := len(l.calls)
	l.calls = slices.DeleteFunc(l.calls, func(c *call) bool { return c.givenUp })
	states := l.verify()
	l.releases.verify()

	landed := 0
	for _, count := range struck {
		landed += count
	}
	if landed < *faultCount || len(struck) < len(faults) || 2*states[contracts.StateSucceeded] <= all ||
		states[contracts.StateCancelled] == 0 || states[contracts.StateNotStarted] == 0 {
		t.Errorf(
			"the run proves too little: %d faults of %d kinds landed, and the calls are %v", landed, len(struck),
			states,
		)
	}
	l.reportProxies()
	t.Logf(
		"seed %d: %d calls in %v, with %d duplicates, %d cancels and %d conflicts", *seed, *callCount,
		took.Round(time.Second), l.duplicates.Load(), l.cancels.Load(), l.conflicts.Load(),
	)
	t.Logf(
		"%d publishes and %d rollbacks made %d releases, in a history of %d operations", l.releases.publishes,
		l.releases.rollbacks, len(l.releases.made), len(l.releases.operations),
	)
	t.Logf("%d faults landed during work: %v", landed, struck)
	t.Logf(
		"the wires dropped %d exchanges",
		w.gateways[0].dropped.Load()+w.gateways[1].dropped.Load()+w.executors[0].dropped.Load()+w.executors[1].dropped.Load(),
	)
	t.Logf(
		"%d calls were open when the faults stopped, and settled in %v", stranded, settling.Round(100*time.Millisecond),
	)
	t.Logf("of all %d, %d were refused and given up, and the rest ended as: %v", all, all-len(l.calls), states)
}

func (l *workload) reportProxies() {
	a, b := l.gateways[0].proxy, l.gateways[1].proxy
	unsent, sent := a.answeredUnsent.Load()+b.answeredUnsent.Load(), a.answeredSent.Load()+b.answeredSent.Load()
	hungUp, cut := a.hungUp.Load()+b.hungUp.Load(), a.cut.Load()+b.cut.Load()
	if min(unsent, sent, hungUp, cut) == 0 {
		l.Error("the run proves too little: the proxies left out a kind of error")
	}
	l.Logf(
		"the proxies answered %d requests before forwarding and %d after, lost %d replies and cut %d", unsent, sent,
		hungUp, cut,
	)
	l.Logf("the client reported %d unknown outcomes, and %d times that nothing ran", l.unknowns.Load(), len(l.denials))
}

// each visits the calls from first on, with all the callers.
func (l *workload) each(first int, visit func(int)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range callers {
		group.Go(func() {
			for i := first + int(next.Add(1)) - 1; i < len(l.calls) && !l.Failed(); i = first + int(next.Add(1)) - 1 {
				visit(i)
			}
		})
	}
	group.Wait()
}

func (l *workload) working() bool { return int(l.done.Load()) < *callCount && !l.Failed() }

func (l *workload) moveReleases(random *rand.Rand) {
	for ; l.working(); time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond) {
		if gateway := random.IntN(2); random.IntN(2) == 0 {
			l.releases.publish(gateway)
		} else {
			l.releases.rollBack(gateway, random)
		}
	}
}

// strike deals out the faults, paced by the calls so that they land on any
// machine. They overlap, except on one part. It counts those that began with calls in flight.
func (l *workload) strike() map[string]int {
	var mu sync.Mutex
	var group sync.WaitGroup
	struck, random, total := map[string]int{}, randomFor(-9), *faultCount*5/4
	var deck []int
	for n := range total {
		for int(l.done.Load()) < (n+1)**callCount*9/10/total && l.working() {
			time.Sleep(5 * time.Millisecond)
		}
		if len(deck) == 0 {
			deck = random.Perm(len(faults))
		}
		f, parts := faults[deck[0]], l.gateways
		if deck = deck[1:]; f.onExecutor {
			parts = l.executors
		}
		pick, length, own := random.IntN(2), time.Duration(50+random.IntN(600))*time.Millisecond, randomFor(-10-n)
		group.Go(func() {
			p := parts[pick]
			if !p.suffering.TryLock() {
				p = parts[1-pick]
				p.suffering.Lock()
			}
			defer p.suffering.Unlock()
			if l.inFlight.Load() > 0 {
				mu.Lock()
				struck[f.name]++
				mu.Unlock()
			}
			f.strike(l.world, p, length, own)
		})
	}
	group.Wait()
	return struck
}

// strandAndHeal ends the run at a bad moment: with calls that their executors
// never got or never answered, and whose gateways then die. It returns how many
// were open, and how long they took to settle with nobody asking after them.
func (l *workload) strandAndHeal() (stranded int, took time.Duration) {
	first := len(l.calls)
	for range 100 {
		l.add(2*time.Second, 0)
	}
	for _, p := range l.executors {
		p.set(knobs{Skew: -time.Hour}) // it stops pruning, and so keeps its evidence about these calls
		p.trouble.Store(&trouble{lostRequests: 0.2, lostReplies: 0.2})
	}
	l.each(first, func(i int) { l.send(l.calls[i], i) })
	for _, p := range l.gateways {
		p.Kill(l.Context())
	}
	for i := range 2 {
		l.executors[i].trouble.Store(new(trouble))
		must(0, l.gateways[i].Start(l.Context()))
	}

	open := func() int {
		return len(must(persist(l.world, 0, func(ctx context.Context, via *client.Client) ([]contracts.Receipt, error) {
			return client.Collect(via.OpenCalls(ctx))
		})))
	}
	healed := time.Now()
	for stranded = open(); open() > 0 && time.Since(healed) < settleWithin; {
		time.Sleep(100 * time.Millisecond)
	}
	if took = time.Since(healed); stranded == 0 || took >= settleWithin {
		l.Errorf("of %d open calls, %d are still open %v after the faults stopped", stranded, open(), settleWithin)
	}
	return stranded, took
}

// verify holds every receipt to the dispatches and effects that were counted outside.
func (l *workload) verify() map[contracts.State]int {
	effects := map[string]int{}
	for id := range strings.FieldsSeq(string(must(os.ReadFile(l.effectsFile)))) {
		effects[id]++
	}
	receipts := make([]contracts.Receipt, len(l.calls))
	l.each(0, func(i int) {
		receipts[i] = l.observe(l.calls[i], func() (contracts.Receipt, error) {
			return persist(l.world, i, func(ctx context.Context, via *client.Client) (contracts.Receipt, error) {
				return via.Status(ctx, l.calls[i].id, 0)
			})
		})
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, count := range l.dispatches {
		if count > 1 {
			l.Errorf("%s was dispatched %d times", id, count)
		}
	}

	states := map[contracts.State]int{}
	for _, r := range receipts {
		states[r.State]++
		started, ran, sound := effects["start:"+r.ID], effects[r.ID], false
		executor := l.executors[strings.Count(r.Executor, "1")]
		switch r.State {
		case contracts.StateSucceeded:
			sound = started == 1 && ran == 1 && l.dispatches[r.ID] == 1 && string(r.Output) == `"`+r.ID+`"` &&
				r.Logs == l.releases.sources[r.ArtifactDigest]
		case contracts.StateNotStarted:
			sound = started == 0
		case contracts.StateCancelled:
			sound = started <= 1 && ran == 0 && r.CancelRequested
		case contracts.StateAbandoned:
			sound = started <= 1 && r.Usage == contracts.Usage{} &&
				(executor.mayHaveLost(r) || (started == 0 && fencedTooLate(r)))
		default:
		}
		if (!sound || !signed(r, executor.key)) && !l.Failed() {
			l.Errorf(
				"after %d dispatches, %d starts and %d effects, the receipt is %+v", l.dispatches[r.ID], started, ran,
				r,
			)
		}
	}
	return states
}

// signed reports whether a receipt says what its executor signed.
func signed(r contracts.Receipt, key string) bool {
	if r.Evidence == nil || !strings.HasSuffix(r.Evidence.Operation, "/"+r.ID) ||
		(contracts.Report{Evidence: *r.Evidence, Result: r.Result}).Verify(key, r.Evidence.Ticket) != nil {
		return false
	}
	if outcome := r.Evidence.Outcome; outcome == contracts.OutcomeLost || outcome == contracts.OutcomeForgotten {
		return r.State == contracts.StateAbandoned
	}
	return string(r.State) == string(r.Evidence.Outcome)
}

// mayHaveLost reports whether a call was open near a blackout. The slack is for
// a gateway whose clock is skewed, or that was paused with an old epoch in hand.
func (p *part) mayHaveLost(r contracts.Receipt) bool {
	const slack = 25 * time.Second
	return slices.ContainsFunc(p.blackouts, func(b [2]time.Time) bool {
		return r.ReservedAt.Before(b[1].Add(slack)) && r.SettledAt.After(b[0].Add(-slack))
	})
}

// fencedTooLate reports whether later calls may have been pruned by the time that the executor was asked about this one.
func fencedTooLate(r contracts.Receipt) bool {
	return r.Evidence != nil && r.Evidence.Outcome == contracts.OutcomeForgotten &&
		r.SettledAt.After(time.UnixMilli(r.Evidence.DispatchByMS).Add(retention))
}
