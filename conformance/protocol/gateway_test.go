package protocol

import (
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

// This file models package gateway and the store. It allows more than they do: a gateway does not
// remember what it asked, so it takes any reply or silence; a call may be resolved with no fence
// before it; and the store's clock may be on either side of the dispatch time whenever it is read.

// The times that the store's clock can show.
var (
	reservedAt = time.Unix(1_000_000, 0).UTC()
	overdueAt  = reservedAt.Add(invocation.DispatchWindow + time.Second)
)

type phase uint16

const (
	idle       phase = iota
	reserving        // it found no record, and is about to commit next
	replied          // it has a reply, and is about to read the record
	committing       // it applied an event to the record, and is about to commit next
)

// gateway is the request that a gateway is working on. A crash forgets it.
type gateway struct {
	phase phase
	reply eventID
	next  recordID
}

var gatewayNames = [maxGateways]string{"gateway 1", "gateway 2", "gateway 3"}

func (s state) with(g int, work gateway) state {
	s.gateways[g] = work
	return s
}

func (s state) send(r request) state {
	s.network |= r.only()
	return s
}

func (m *model) gatewaySteps(s state, g int, emit emitter) {
	work, name := s.gateways[g], gatewayNames[g]
	switch {
	case work.phase == idle && s.record == 0:
		m.reserveSteps(s, g, emit)
	case work.phase == idle:
		m.askSteps(s, g, emit)
		forged := cause{kind: notReceived, ticket: m.record(s.record).ticket, forged: true}
		for _, c := range []cause{{kind: silence}, {kind: cancelRequest}, {kind: resolveRequest}, forged} {
			m.applyStep(s, g, m.addEvent(c), emit)
		}
	case work.phase == reserving:
		committed, ticket := m.commit(s, g), m.record(work.next).ticket
		emit(committed.send(request{dispatch, ticket}), step{name, "commits its reservation, and dispatches", ""})
		emit(committed, step{name, "commits its reservation, but the store's reply is lost", ""})
	case work.phase == replied:
		m.applyStep(s, g, work.reply, emit)
	case work.phase == committing:
		// Nothing depends on the store's reply here, so losing it makes no other state.
		emit(m.commit(s, g), step{name, "commits", ""})
	}
	emit(s.with(g, gateway{}), step{name, "crashes", ""})
}

// reserveSteps begins a new call. The gateway's last probe of the executor may date from any epoch.
func (m *model) reserveSteps(s state, g int, emit emitter) {
	for epoch := range s.epoch + 1 {
		for _, network := range []bool{true, false} {
			work := gateway{phase: reserving, next: m.reserve(reservation{epoch, network})}
			emit(s.with(g, work), step{gatewayNames[g], "finds no record, and reserves for epoch", epochName(epoch)})
		}
	}
}

// askSteps sends what a gateway may send about a call that it did not just reserve.
func (m *model) askSteps(s state, g int, emit emitter) {
	v, name := m.record(s.record), gatewayNames[g]
	if v.HasResult() {
		return
	}
	// A plain status query needs no step here, since deliverySteps can always deliver one.
	must(0, v.Replay(callRequest))
	switch {
	case v.CancelRequested:
		emit(s.send(request{cancel, v.ticket}), step{name, "sends a cancel", ""})
	case v.Overdue(overdueAt):
		emit(
			s.send(request{fence, v.ticket}),
			step{name, "finds the call overdue or is asked to resolve it,", "and fences"},
		)
	}
}

func (m *model) applyStep(s state, g int, e eventID, emit emitter) {
	work := gateway{}
	if next := m.applyEvent(application{s.record, e}); next != s.record {
		work = gateway{phase: committing, next: next}
	}
	emit(s.with(g, work), step{gatewayNames[g], "reads the record, and applies", m.event(e).name})
}

// commit stores a gateway's record. Any other gateway that is about to commit has now read an old
// version, so the store's guard is bound to refuse it, and the model has that happen at once.
// Trying again needs no step of its own: it is the interleaving in which that gateway read later.
func (m *model) commit(s state, g int) state {
	s.record, s.gateways[g] = s.gateways[g].next, gateway{}
	for other, work := range s.gateways {
		if work.next == 0 || m.noVersionGuard {
			continue
		}
		s.gateways[other] = gateway{}
		if work.phase == reserving && m.loserDispatches {
			s = s.send(request{dispatch, m.record(work.next).ticket})
		}
	}
	return s
}

var callRequest = invocation.Request{Caller: "caller", Tool: "tool"}

// reservation is what differs between reservations of the call. With no network, a lost call closes by itself.
type reservation struct {
	epoch   uint8
	network bool
}

func (m *model) reserve(r reservation) recordID {
	id, ok := m.reserved[r]
	if !ok {
		id = m.addRecord(invocation.Reserve(invocation.Reservation{
			Namespace: contracts.Namespace{Tenant: "tenant", Scope: "scope"},
			ID:        "call",
			Request:   callRequest,
			Network:   r.network,
			Placement: invocation.Placement{PublicKey: contracts.PublicKey(executorKey), Epoch: epochName(r.epoch)},
		}, reservedAt))
		m.reserved[r] = id
	}
	return id
}

type application struct {
	record recordID
	event  eventID
}

// applyEvent returns the record to store, which is the same one if the event is refused or changes nothing.
func (m *model) applyEvent(a application) recordID {
	if id, ok := m.applied[a]; ok {
		return id
	}
	v, now := m.record(a.record).Invocation, overdueAt
	if v.State.Final() {
		now = now.Add(time.Second) // so that settling a call again would show
	}
	applied, err := m.apply(v, m.event(a.event).Event, now)
	if err != nil && !errors.Is(err, contracts.StillOpen) {
		panic(err)
	}
	m.applied[a] = a.record
	if applied.Changed {
		m.applied[a] = m.addRecord(applied.Next)
	}
	return m.applied[a]
}
