package chaos_test

import (
	"sync"
	"time"
)

const progressInterval = 30 * time.Second

func (l *workload) enter(phase string) {
	l.Logf("%v: %s", l.elapsed(), phase)
	l.steps.Add(1)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.phase = phase
}

// watch logs progress until stop, and ends a run that makes none.
func (l *workload) watch() (stop func()) {
	stopped := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		var calls, steps int64
		for changed := time.Now(); ; {
			select {
			case <-stopped:
				return
			case <-time.After(progressInterval):
			}
			l.mu.Lock()
			phase := l.phase
			l.mu.Unlock()
			callsBefore, stepsBefore := calls, steps
			calls, steps = l.receipted.Load(), l.steps.Load()
			l.Logf(
				"%v: %s: %d calls (%d a second), %d in sandboxes, %d faults, %d violations; %d reads since the last line",
				l.elapsed(),
				phase,
				calls,
				(calls-callsBefore)/int64(progressInterval.Seconds()),
				l.tallies.sandboxed.Load(),
				l.landed.total(),
				l.violations.total(),
				steps-stepsBefore,
			)
			if steps > stepsBefore {
				changed = time.Now()
			} else if time.Since(changed) > 2*stalled {
				l.Errorf("the run makes no progress; recent faults: %s", l.recentFaults())
				l.abort()
			}
		}
	})
	return func() { close(stopped); watching.Wait() }
}

// requireEnough fails a run that proves less than was asked.
func (l *workload) requireEnough() {
	atLeast := func(what string, got, want int) {
		if got < want {
			l.Errorf("the run proves too little: %s: %d, of at least %d", what, got, want)
		}
	}
	atLeast("calls", int(l.receipted.Load()), *callCount)
	atLeast("calls that had their effect from a sandbox", int(l.tallies.sandboxed.Load()), *sandboxCount)
	atLeast("faults", l.landed.total(), *faultCount)
	for _, f := range faultKinds() {
		atLeast(f.name, l.landed.of(f.name), 1)
	}
	for _, how := range spoilings {
		atLeast(how, l.tallies.events.of(how), 1)
	}
	atLeast("scripted calls that succeeded", l.ended.of("scripted: succeeded"), (*callCount-*sandboxCount)/2)
	for _, end := range []string{"scripted: cancelled", "scripted: not_started"} {
		atLeast(end, l.ended.of(end), 1)
	}
	if *full { // in a short run, chance may leave one of these out
		for _, tool := range sandboxTools {
			atLeast(tool+": succeeded", l.ended.of(tool+": succeeded"), 1)
		}
		for _, what := range []string{"calls that a canary of effect served", "publishes of scripted that passed a replay"} {
			atLeast(what, l.done.of(what), 1)
		}
	}
}

func (l *workload) reportFigures() {
	l.Logf(
		"seed %d: %d calls have receipts, and %d of them had their effect from a sandbox, in %v",
		*seed,
		l.receipted.Load(),
		l.tallies.sandboxed.Load(),
		l.elapsed(),
	)
	l.Logf("how calls ended, by tool:%v", &l.ended)
	l.Logf("the ledger's events, where a post is an effect that the HTTP server counted:%v", &l.tallies.events)
	l.Logf("%d faults landed during work:%v", l.landed.total(), &l.landed)
	l.Logf("%d former primaries rejoined:%v", l.database.rejoins.total(), &l.database.rejoins)
	l.Logf("besides:%v", &l.done)
	l.Logf("%d violations%v", l.violations.total(), &l.violations)
}
