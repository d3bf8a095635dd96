package chaos_test

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

func faultKinds() []fault {
	if *full {
		return slices.Concat(faults, fullFaults)
	}
	return faults
}

// strike deals out the faults, paced by the calls so that they land on any machine. They overlap, except
// on one target. Each kind comes once, and then they come by weight. One that finds no call in flight comes again.
func (l *workload) strike() {
	defer l.struck.Store(true)
	var group sync.WaitGroup
	defer group.Wait()
	kinds, random := faultKinds(), randomFor(-9)
	total, deck := max(*faultCount, len(kinds)), slices.Clone(kinds)
	for n := range total {
		if len(deck) == 0 {
			for _, f := range kinds {
				deck = append(deck, slices.Repeat([]fault{f}, f.weight)...)
			}
		}
		pick := random.IntN(len(deck))
		f, own := deck[pick], randomFor(-10-n)
		deck = slices.Delete(deck, pick, pick+1)
		l.awaitCalls((n + 1) * *callCount * 95 / 100 / total)
		l.spawn(&group, func() {
			for l.ctx.Err() == nil && !l.land(f, own) {
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
}

func (l *workload) awaitCalls(count int) {
	for int(l.receipted.Load()) < count && l.ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
}

// land strikes, if the fault's target is free and there is work for it to hit.
func (l *workload) land(f fault, random *rand.Rand) bool {
	b := blow{world: l.world, length: time.Duration(50+random.IntN(600)) * time.Millisecond, random: random}
	suffering, description := &l.database.suffering, f.name
	switch f.target {
	case aGateway:
		b.part = l.gateways[random.IntN(len(l.gateways))]
	case anExecutor:
		b.part = l.executors[random.IntN(len(l.executors))]
	case theVault:
		suffering = &l.vault.suffering
	case theDatabase:
	}
	if b.part != nil {
		suffering, description = &b.part.suffering, f.name+" ("+b.part.name+")"
	}
	if l.inFlight.Load() == 0 || !suffering.TryLock() {
		return false
	}
	defer suffering.Unlock()
	l.landed.add(f.name, 1)
	l.noteFault(description)
	f.strike(b)
	return true
}
