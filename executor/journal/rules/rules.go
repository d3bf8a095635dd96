// Package rules decides what an executor's journal does (I5, E5). It is pure: the journal reads
// what a rule needs, and makes the rule's decision durable before anyone acts on it.
//
// A journal cannot tell a crash from the restore of a backup, which may lack operations that ran.
// So each start opens a new epoch, and only a clean stop seals it as complete.
package rules

import "github.com/qilbee-tools/platform/contracts"

// Facts is what a journal knows about a ticket.
type Facts struct {
	Ticket       contracts.Ticket
	Recorded     bool // whether the operation has an Entry
	Entry        Entry
	Sealed       bool // whether the ticket's epoch is sealed
	CurrentEpoch string
	Horizon      Horizon
}

// Entry is the part of an operation's record that the rules read.
type Entry struct {
	Ended, Acknowledged                bool
	DispatchByMS, AcknowledgedMS, Mark int64
}

// Horizon is the latest dispatch time, and the highest mark, of the entries that were pruned.
type Horizon struct{ DispatchByMS, Mark int64 }

// Decision is what a journal does about a ticket.
type Decision struct {
	Outcome contracts.Outcome // the answer, or empty if the operation's entry is the answer
	Write   bool              // whether Outcome must first become the operation's entry
	Start   bool              // whether the executor may then run the operation
}

// Report answers a question. It says "absent" only when it is certain that the operation never arrived.
func Report(f Facts) Decision {
	maybePruned := f.Ticket.DispatchByMS <= f.Horizon.DispatchByMS
	maybeRestored := f.Ticket.Epoch != f.CurrentEpoch && !f.Sealed
	switch {
	case f.Recorded:
		return Decision{}
	case maybePruned || maybeRestored:
		return Decision{Outcome: contracts.OutcomeForgotten}
	}
	return Decision{Outcome: contracts.OutcomeAbsent}
}

// Fence ends an absent operation as not_started or cancelled. Its entry then keeps a late dispatch from starting.
func Fence(f Facts, outcome contracts.Outcome) Decision {
	if known := Report(f); known.Outcome != contracts.OutcomeAbsent {
		return known
	}
	return Decision{Outcome: outcome, Write: true}
}

// Admit starts an absent operation of the current epoch. It fences one of a sealed epoch, since
// a backup in which that epoch is already sealed would deny that the operation ran.
func Admit(f Facts) Decision {
	if Report(f).Outcome == contracts.OutcomeAbsent && f.Ticket.Epoch == f.CurrentEpoch {
		return Decision{Outcome: contracts.OutcomeRunning, Write: true, Start: true}
	}
	return Fence(f, contracts.OutcomeNotStarted)
}

// MayEnd reports whether an ending may overwrite an entry. The first ending stands.
func MayEnd(e Entry) bool { return !e.Ended }

// Restart ends a running entry as lost when the journal opens: its tool may or may not have run.
func Restart(f Facts) Decision {
	if f.Recorded && !f.Entry.Ended {
		return Decision{Outcome: contracts.OutcomeLost, Write: true}
	}
	return Decision{}
}

// Acknowledge notes, once, that the platform has stored an ended entry. The journal then drops the result.
func Acknowledge(e Entry, mark, nowMS int64) (next Entry, dropResult bool) {
	if !e.Ended || e.Acknowledged {
		return e, false
	}
	e.Acknowledged, e.AcknowledgedMS, e.Mark = true, nowMS, mark
	return e, true
}

// Prune removes an entry that was both due and acknowledged before a time. The horizon rises only as
// far as its ticket, so a wrong clock on the executor cannot shut out new calls.
func Prune(h Horizon, e Entry, beforeMS int64) (next Horizon, remove bool) {
	if !e.Acknowledged || e.AcknowledgedMS >= beforeMS || e.DispatchByMS >= beforeMS {
		return h, false
	}
	return Horizon{DispatchByMS: max(h.DispatchByMS, e.DispatchByMS), Mark: max(h.Mark, e.Mark)}, true
}
