package protocol

import (
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/journal/rules"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

// This file models package worker, and the journal's file. It allows more than they do: an
// acknowledgement may come before the store has the result, any acknowledged entry may be pruned
// whatever the time, and a clean stop may leave an entry running.

const theExecutor = "the executor"

var answersTo = [maxGateways]string{"and answers gateway 1", "and answers gateway 2", "and answers gateway 3"}

// disk is the journal's file. Each step's changes to it are one transaction.
type disk struct {
	// entry is the report in the call's entry, if it has one.
	entry eventID
	rules.Entry
	horizon rules.Horizon
	// sealed has the name of each sealed epoch, which is one letter.
	sealed string
}

// operation is the admitted dispatch that the executor holds in memory, if its ticket is set.
type operation struct {
	ticket             ticketID
	started, cancelled bool
}

func (m *model) facts(s state, id ticketID) rules.Facts {
	d, ticket := &m.disks.values[s.disk], m.tickets.values[id]
	return rules.Facts{
		Ticket: ticket, Recorded: d.entry != 0, Entry: d.Entry, Horizon: d.horizon,
		CurrentEpoch: epochName(s.epoch), Sealed: strings.Contains(d.sealed, ticket.Epoch),
	}
}

// carryOut does what a rule decided, and returns the journal's report. A fence would have the given ending.
func (m *model) carryOut(s state, d rules.Decision, ticket ticketID, fence kind) (state, eventID) {
	ending := fence
	switch d.Outcome {
	case "":
		return s, m.disks.values[s.disk].entry
	case contracts.OutcomeAbsent:
		ending = absent
	case contracts.OutcomeForgotten:
		ending = forgotten
	case contracts.OutcomeRunning:
		ending = running
	case contracts.OutcomeLost:
		ending = lost
	default:
		if endings[fence].Outcome != d.Outcome {
			panic("the model has no ending for " + d.Outcome)
		}
	}
	report := m.addEvent(cause{kind: ending, ticket: ticket})
	if d.Write {
		s = m.write(s, report)
	}
	if d.Start {
		s.held = operation{ticket: ticket}
	}
	s.denied = s.denied || m.event(report).denies
	return s, report
}

func (m *model) write(s state, report eventID) state {
	d, c := m.disks.values[s.disk], m.causes.values[report]
	d.entry, d.Ended, d.DispatchByMS = report, c.kind != running, m.tickets.values[c.ticket].DispatchByMS
	s.disk = m.disks.id(d)
	return s
}

// deliverySteps hands each request to the executor. The reply is lost, or reaches an idle gateway.
// That gateway may hold it for any time, so replies too arrive in any order.
func (m *model) deliverySteps(s state, emit emitter) {
	pending := s.network
	if s.record != 0 {
		// A status query changes nothing, so the model need not track whether one was sent.
		pending |= request{status, m.record(s.record).ticket}.only()
	}
	for ; pending != 0; pending &= pending - 1 {
		bit := bits.TrailingZeros32(uint32(pending))
		r := request{requestKind(bit % int(requestKinds)), ticketID(bit / int(requestKinds))}
		m.handle(s, r, func(next state, reply eventID, action string) {
			emit(next, step{theExecutor, action, ""})
			// Idle gateways are all alike, so the first stands for them.
			if g := slices.Index(s.gateways[:m.gateways], gateway{}); g >= 0 {
				emit(next.with(g, gateway{phase: replied, reply: reply}), step{theExecutor, action, answersTo[g]})
			}
		})
	}
}

// handle calls done with each way in which the executor can handle a request.
func (m *model) handle(s state, r request, done func(next state, reply eventID, action string)) {
	facts := m.facts(s, r.ticket)
	decide := func(d rules.Decision, fence kind, action string) {
		next, reply := m.carryOut(s, d, r.ticket, fence)
		done(next, reply, action)
	}
	switch {
	case r.kind == status:
		decide(m.report(facts), 0, "gets a status query")
	case r.kind == fence:
		decide(m.fence(facts, contracts.OutcomeNotStarted), notReceived, "gets a fence")
	case r.kind == cancel:
		s.held.cancelled = s.held.cancelled || s.held.ticket == r.ticket
		decide(m.fence(facts, contracts.OutcomeCancelled), cancelledUnstarted, "gets a cancel")
	case s.held.ticket != 0:
		decide(m.report(facts), 0, "gets a dispatch that it holds already")
	default:
		decide(m.admit(facts), notReceived, "gets a dispatch")
		decide(m.fence(facts, contracts.OutcomeNotStarted), refused, "gets a dispatch while it is full")
	}
}

// toolSteps takes the held operation forward. A cancel races with its start and with its result.
func (m *model) toolSteps(s state, emit emitter) {
	op := s.held
	if op.ticket == 0 {
		return
	}
	end := func(ending kind, action string) {
		next, report := s, m.addEvent(cause{kind: ending, ticket: op.ticket})
		if rules.MayEnd(m.disks.values[s.disk].Entry) {
			next = m.write(s, report)
		}
		next.held, next.denied = operation{}, s.denied || m.event(report).denies
		emit(next, step{theExecutor, action, ""})
	}
	if op.started {
		end(succeeded, "records the tool's result")
		end(lost, "loses the sandbox")
		if op.cancelled {
			end(stopped, "stops the tool")
		}
		return
	}
	end(refused, "cannot start a sandbox")
	if op.cancelled {
		end(cancelledUnstarted, "drops the cancelled call")
	}
	s.held.started = true
	s.starts++
	emit(s, step{theExecutor, "starts the tool", ""})
}

func (m *model) retentionSteps(s state, emit emitter) {
	d := m.disks.values[s.disk]
	save := func(changed disk, action string) {
		next := s
		next.disk = m.disks.id(changed)
		emit(next, step{theExecutor, action, ""})
	}
	if entry, dropResult := rules.Acknowledge(d.Entry, 0, 0); dropResult {
		c := m.causes.values[d.entry]
		c.noResult = true
		save(disk{m.addEvent(c), entry, d.horizon, d.sealed}, "gets an acknowledgement")
	}
	if horizon, remove := m.prune(d.horizon, d.Entry, math.MaxInt64); remove {
		save(disk{horizon: horizon, sealed: d.sealed}, "prunes the entry")
	}
	if !m.otherCalls {
		return
	}
	// The horizon is the only thing in a journal that calls share, so this stands for all other calls.
	due := reservedAt.Add(invocation.DispatchWindow).UnixMilli()
	for _, otherDue := range []int64{due - 1, due + 1} {
		other := rules.Entry{Ended: true, Acknowledged: true, DispatchByMS: otherDue}
		if horizon, _ := m.prune(d.horizon, other, math.MaxInt64); horizon != d.horizon {
			save(disk{d.entry, d.Entry, horizon, d.sealed}, "prunes another call's entry")
		}
	}
}

func (m *model) restartSteps(s state, emit emitter) {
	if s.epoch == m.restarts {
		return
	}
	backedUp := s
	backedUp.backup = s.disk
	emit(backedUp, step{"an operator", "backs the journal up", ""})

	restartWith := func(file diskID, action string) {
		next := s
		next.disk, next.held, next.epoch = file, operation{}, s.epoch+1
		if next.epoch == m.restarts {
			next.backup = 0 // nothing can restore it now
		}
		ticket := m.causes.values[m.disks.values[file].entry].ticket
		if decision := m.restart(m.facts(next, ticket)); decision.Write {
			next, _ = m.carryOut(next, decision, ticket, notReceived)
		}
		emit(next, step{theExecutor, action, epochName(next.epoch)})
	}
	sealed := m.disks.values[s.disk]
	sealed.sealed += epochName(s.epoch)
	restartWith(m.disks.id(sealed), "stops cleanly, and opens epoch")
	restartWith(s.disk, "crashes, and opens epoch")
	restartWith(s.backup, "is restored from the backup, and opens epoch")
}
