// Package chaos_test makes calls while it breaks everything under them, and then
// checks the guarantees against what it counted outside. The seed fixes the
// calls and the faults, but not their timing.
package chaos_test

import (
	"flag"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"testing"
	"time"
)

var (
	seed         = flag.Uint64("chaos.seed", 1, "the seed")
	callCount    = flag.Int("chaos.calls", 1500, "how many calls must get a receipt")
	sandboxCount = flag.Int("chaos.sandboxed", 60, "how many of those must run in a real sandbox")
	faultCount   = flag.Int("chaos.faults", 0, "how many faults must land during work, and at least one of each kind")
	full         = flag.Bool("chaos.full", false, "add network namespaces, Vault and a standby database; needs root")
)

const (
	// patience lets the client retry, and wait out a Retry-After of a second, before a caller tries the other gateway.
	patience = 1500 * time.Millisecond
	// retention is short, so that journals are pruned all through the run.
	retention = 2 * time.Second
	// stalled is how long the run waits for something that makes no progress.
	stalled = 5 * time.Minute
)

func randomFor(stream int) *rand.Rand { return rand.New(rand.NewPCG(*seed, uint64(stream))) }

// callers is how many calls are made at once. A long run has enough to keep busy while a fault holds up half of them.
func callers() int {
	if *full {
		return 128
	}
	return 32
}

func TestChaos(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	l := newWorkload(newWorld(t))
	defer l.reportFigures()
	defer l.watch()()
	l.prepare()

	l.enter("making calls")
	l.setSpoilRate(usualSpoilRate)
	var group sync.WaitGroup
	l.spawn(&group, l.strike)
	l.spawn(&group, l.moveReleases)
	for range callers() {
		l.spawn(&group, l.callUntilDone)
	}
	group.Wait()

	for _, step := range []struct {
		phase string
		do    func()
	}{
		{"settling", l.strandAndHeal},
		{"reading every receipt", l.verifyReceipts},
		{"checking totals and records", l.verifyTotalsAndRecords},
		{"done", l.requireEnough},
	} {
		if l.ctx.Err() == nil {
			l.enter(step.phase)
			l.guard(step.do)
		}
	}
}
