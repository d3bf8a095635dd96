package chaos_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// each visits the numbers below a count, with all the callers.
func (l *workload) each(count int, visit func(int)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range callers() {
		l.spawn(&group, func() {
			for i := int(next.Add(1)) - 1; i < count && l.ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				visit(i)
			}
		})
	}
	group.Wait()
}

// strandAndHeal ends the run at a bad moment: with calls that their executors never got
// or never answered, and whose gateways then die. They must settle with nobody asking after them.
func (l *workload) strandAndHeal() {
	l.background.Wait()
	l.setSpoilRate(0)
	l.awaitExecutors()
	for _, p := range l.executors {
		// With its clock set back it stops pruning, and so keeps its evidence about these calls.
		l.set(p, knobs{Skew: -time.Hour, LostRequests: 0.2, LostReplies: 0.2})
	}
	l.each(100, func(int) {
		for l.ctx.Err() == nil {
			if c, _ := l.add(func(c *call, _ *rand.Rand) { c.nap = 2 * time.Second }); l.send(c).ID != "" {
				return
			}
		}
	})
	for _, p := range l.gateways {
		p.Kill(l.ctx)
	}
	for _, p := range l.executors {
		l.set(p, knobs{Skew: -time.Hour})
	}
	for _, p := range l.gateways {
		l.restart(p)
	}

	open := l.openCalls()
	l.done.add("calls that were open when the faults stopped", len(open))
	for changed := time.Now(); len(open) > 0 && time.Since(changed) < stalled; {
		l.each(len(open), func(i int) { l.resolveIfLost(open[i]) })
		time.Sleep(500 * time.Millisecond)
		before := len(open)
		if open = l.openCalls(); len(open) < before {
			changed = time.Now()
			l.steps.Add(1)
		}
	}
	for _, receipt := range open {
		l.violation(wrongAnswer, receipt.ID, "it does not settle: %s", show(receipt))
	}
}

func (l *workload) openCalls() []contracts.Receipt {
	return must(persist(l.world, func(ctx context.Context, via *client.Client) ([]contracts.Receipt, error) {
		return client.Collect(via.OpenCalls(ctx))
	}))
}

// resolveIfLost does as an operator must, for a call that had the network and that its executor lost.
func (l *workload) resolveIfLost(r contracts.Receipt) {
	if r.Tool != scriptedTool && r.Tool != pureTool && lost(r) {
		// A parent is refused while a child is open, and is tried again.
		l.gateways[0].client.Resolve(l.ctx, r.ID, "its executor lost it")
	}
}

func lost(r contracts.Receipt) bool {
	return r.Evidence != nil &&
		(r.Evidence.Outcome == contracts.OutcomeLost || r.Evidence.Outcome == contracts.OutcomeForgotten)
}
