package protocol

import (
	"reflect"

	"github.com/qilbee-tools/platform/contracts"
)

// invariant must hold of every step.
type invariant struct {
	name  string
	holds func(m *model, before, after state) bool
}

var (
	startsOnce = invariant{"a call starts at most once", func(_ *model, _, s state) bool { return s.starts <= 1 }}

	// It covers whatever the executor signs, whether or not a gateway stores it.
	notStartedIsTrue = invariant{"a call that is said never to start never does", func(m *model, _, s state) bool {
		v := m.record(s.record)
		denied := s.denied || v.State == contracts.StateNotStarted || deniesStart(v.Evidence) || deniesStart(v.Late)
		return !denied || s.starts == 0
	}}

	finalStays = invariant{"a final outcome never changes", func(m *model, before, after state) bool {
		was, is := m.record(before.record), m.record(after.record)
		if was == is || !was.State.Final() {
			return true
		}
		// Late evidence may be added, once.
		want := was.Invocation
		if want.State == contracts.StateAbandoned && want.Late == nil {
			want.Late = is.Late
		}
		return reflect.DeepEqual(want, is.Invocation)
	}}

	// Nobody can resolve a call that is running, so one that stayed so would never close.
	runningIsHeld = invariant{"the executor holds what its journal has as running", func(m *model, _, s state) bool {
		d := &m.disks.values[s.disk]
		return d.entry == 0 || d.Ended || s.held.ticket != 0
	}}

	invariants = []invariant{startsOnce, notStartedIsTrue, finalStays, runningIsHeld}
)

// goal must be met by some state, so that a search cannot pass by exploring too little.
type goal struct {
	name string
	met  func(*model, state) bool
}

func (g goal) String() string { return g.name }

// stored is the goal of a record in some state, with evidence of some outcome, or none, after so many starts.
func stored(name string, want contracts.State, outcome contracts.Outcome, starts uint8) goal {
	return goal{name, func(m *model, s state) bool {
		v := m.record(s.record)
		return v.State == want && outcomeOf(v.Evidence) == outcome && s.starts == starts
	}}
}

func late(outcome contracts.Outcome) goal {
	return goal{"late " + string(outcome), func(m *model, s state) bool {
		return outcomeOf(m.record(s.record).Late) == outcome
	}}
}

func outcomeOf(e *contracts.SignedEvidence) contracts.Outcome {
	if e == nil {
		return ""
	}
	return e.Outcome
}

var goals = []goal{
	stored("running", contracts.StateRunning, "", 1),
	stored("succeeded", contracts.StateSucceeded, contracts.OutcomeSucceeded, 1),
	stored("not started", contracts.StateNotStarted, contracts.OutcomeNotStarted, 0),
	stored("cancelled before its start", contracts.StateCancelled, contracts.OutcomeCancelled, 0),
	stored("cancelled after its start", contracts.StateCancelled, contracts.OutcomeCancelled, 1),
	stored("lost", contracts.StateUnknown, contracts.OutcomeLost, 1),
	stored("forgotten after it ran", contracts.StateUnknown, contracts.OutcomeForgotten, 1),
	stored("forgotten though it never ran", contracts.StateUnknown, contracts.OutcomeForgotten, 0),
	stored("abandoned by an operator", contracts.StateAbandoned, "", 1),
	late(contracts.OutcomeSucceeded),
	late(contracts.OutcomeNotStarted),
	{"abandoned because it had no network", func(m *model, s state) bool {
		v := m.record(s.record)
		return v.State == contracts.StateAbandoned && v.ResolvedBy == ""
	}},
	{"a result that beat a cancel", func(m *model, s state) bool {
		v := m.record(s.record)
		return v.State == contracts.StateSucceeded && v.CancelRequested
	}},
	{"pruned after it ran", func(m *model, s state) bool {
		return s.starts == 1 && s.epoch == 0 && m.disks.values[s.disk].entry == 0
	}},
	{"two gateways about to commit different records", func(_ *model, s state) bool {
		a, b := s.gateways[0], s.gateways[1]
		return a.phase == committing && b.phase == committing && a.next != b.next
	}},
}
