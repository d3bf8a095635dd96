package protocol

import (
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/journal/rules"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

func TestEachSafeguardIsNeeded(t *testing.T) {
	for _, test := range []struct {
		safeguard string
		remove    func(*protocol)
		bounds    bounds
		breaks    []invariant
	}{
		{"admission is durable", admitInMemory, twoRestarts, []invariant{notStartedIsTrue}},
		{"admission checks the epoch", admitSealedEpochs, twoRestarts, []invariant{startsOnce, notStartedIsTrue}},
		{"a fence is written", fenceInMemory, twoRestarts, []invariant{notStartedIsTrue}},
		{"only a sealed epoch is complete", takeEpochsAsSealed, twoRestarts, []invariant{notStartedIsTrue}},
		{"a prune raises the horizon", keepHorizon, twoRestarts, []invariant{startsOnce, notStartedIsTrue}},
		{"the horizon never falls", letHorizonFall, withOtherCalls, []invariant{startsOnce}},
		{"a restart ends running entries", leaveRunning, twoRestarts, []invariant{runningIsHeld}},
		{"a restart ends them as lost", restartAsNotStarted, twoRestarts, []invariant{notStartedIsTrue}},
		{"a refused reservation is not dispatched", dispatchOnConflict, twoRestarts, []invariant{notStartedIsTrue}},
		{"a commit guards its version", commitUnguarded, twoRestarts, []invariant{finalStays}},
		{"evidence is verified", trustAnyKey, twoRestarts, []invariant{notStartedIsTrue}},
		{"a final state is immutable", settleAgain, twoRestarts, []invariant{finalStays}},
	} {
		t.Run(test.safeguard, func(t *testing.T) {
			weakened := realProtocol()
			test.remove(&weakened)
			for _, invariant := range test.breaks {
				found := newModel(test.bounds, weakened).search(invariant)
				if found.violated == "" {
					t.Errorf("%q still holds", invariant.name)
				}
				t.Log(found)
			}
		})
	}
}

// Each function below removes one safeguard. Where the rule is real, it wraps that rule.

func admitInMemory(p *protocol) {
	p.admit = func(f rules.Facts) rules.Decision {
		d := rules.Admit(f)
		d.Write = d.Write && !d.Start
		return d
	}
}

func admitSealedEpochs(p *protocol) {
	p.admit = func(f rules.Facts) rules.Decision {
		if f.Sealed {
			f.CurrentEpoch = f.Ticket.Epoch
		}
		return rules.Admit(f)
	}
}

func fenceInMemory(p *protocol) {
	p.fence = func(f rules.Facts, outcome contracts.Outcome) rules.Decision {
		d := rules.Fence(f, outcome)
		d.Write = false
		return d
	}
}

func takeEpochsAsSealed(p *protocol) {
	sealed := func(f rules.Facts) rules.Facts {
		f.Sealed = true
		return f
	}
	p.admit = func(f rules.Facts) rules.Decision { return rules.Admit(sealed(f)) }
	p.report = func(f rules.Facts) rules.Decision { return rules.Report(sealed(f)) }
	p.fence = func(f rules.Facts, outcome contracts.Outcome) rules.Decision { return rules.Fence(sealed(f), outcome) }
}

func keepHorizon(p *protocol) {
	p.prune = func(h rules.Horizon, e rules.Entry, beforeMS int64) (rules.Horizon, bool) {
		_, remove := rules.Prune(h, e, beforeMS)
		return h, remove
	}
}

func letHorizonFall(p *protocol) {
	p.prune = func(_ rules.Horizon, e rules.Entry, beforeMS int64) (rules.Horizon, bool) {
		return rules.Prune(rules.Horizon{}, e, beforeMS)
	}
}

func leaveRunning(p *protocol) {
	p.restart = func(rules.Facts) rules.Decision { return rules.Decision{} }
}

func restartAsNotStarted(p *protocol) {
	p.restart = func(f rules.Facts) rules.Decision {
		d := rules.Restart(f)
		if d.Write {
			d.Outcome = contracts.OutcomeNotStarted
		}
		return d
	}
}

func dispatchOnConflict(p *protocol) { p.loserDispatches = true }
func commitUnguarded(p *protocol)    { p.noVersionGuard = true }

func trustAnyKey(p *protocol) {
	p.apply = func(v invocation.Invocation, e invocation.Event, now time.Time) (invocation.Step, error) {
		pinned, other := v.PublicKey, contracts.PublicKey(otherKey)
		if reply, ok := e.(invocation.Reported); ok && reply.Report.Evidence.CheckSignature(other) == nil {
			v.PublicKey = other
		}
		applied, err := invocation.Apply(v, e, now)
		applied.Next.PublicKey = pinned
		return applied, err
	}
}

// settleAgain lets genuine evidence give a final call another final state.
func settleAgain(p *protocol) {
	p.apply = func(v invocation.Invocation, e invocation.Event, now time.Time) (invocation.Step, error) {
		if _, isReply := e.(invocation.Reported); isReply && v.State.Final() {
			applied, err := invocation.Apply(invocation.Reserve(v.Reservation, v.ReservedAt), e, now)
			if applied.Next.State.Final() && applied.Next.State != v.State {
				return applied, err
			}
		}
		return invocation.Apply(v, e, now)
	}
}
