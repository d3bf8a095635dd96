package protocol

import (
	"bytes"
	"crypto/ed25519"
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor/journal"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

// A state names large values by their numbers in tables, where 0 is the zero value. That keeps
// states small, and lets the model sign each report, and apply each event to each record, only once.
type (
	ticketID uint8
	recordID uint16
	eventID  uint16
	diskID   uint16
)

type table[ID ~uint8 | ~uint16, V comparable] struct {
	ids    map[V]ID
	values []V
}

func newTable[ID ~uint8 | ~uint16, V comparable]() table[ID, V] {
	var zero V
	return table[ID, V]{map[V]ID{zero: 0}, []V{zero}}
}

func (t *table[ID, V]) id(value V) ID {
	id, ok := t.ids[value]
	if !ok {
		id = ID(len(t.values))
		if int(id) != len(t.values) {
			panic(fmt.Sprintf("too many values of %T", value))
		}
		t.ids[value], t.values = id, append(t.values, value)
	}
	return id
}

type tables struct {
	tickets table[ticketID, contracts.Ticket]
	disks   table[diskID, disk]
	// stored has each record's JSON, and records what that decodes to.
	stored  table[recordID, string]
	records []*record
	causes  table[eventID, cause]
	events  []*event

	reserved map[reservation]recordID
	applied  map[application]recordID
}

func newTables() *tables {
	return &tables{
		tickets: newTable[ticketID, contracts.Ticket](), disks: newTable[diskID, disk](),
		stored: newTable[recordID, string](), records: []*record{{}},
		causes: newTable[eventID, cause](), events: []*event{{name: "no entry"}},
		reserved: map[reservation]recordID{}, applied: map[application]recordID{},
	}
}

// record is a call as the store has it.
type record struct {
	invocation.Invocation
	ticket ticketID
	name   string
}

func (t *tables) record(id recordID) *record { return t.records[id] }

func (t *tables) addRecord(v invocation.Invocation) recordID {
	stored := must(strictjson.Marshal(v))
	id := t.stored.id(string(stored))
	if int(id) == len(t.records) {
		r := &record{ticket: t.tickets.id(v.Ticket()), name: string(v.State)}
		must(0, strictjson.Unmarshal(stored, &r.Invocation))
		if (request{status, r.ticket}).only() == 0 {
			panic("too many tickets for a requestSet")
		}
		if v.CancelRequested {
			r.name += ", cancel requested"
		}
		if v.Late != nil {
			r.name += ", late " + string(v.Late.Outcome)
		}
		t.records = append(t.records, r)
	}
	return id
}

// kind says what a gateway applies to a record: a report with some ending, or an event that is no report.
type kind uint8

const (
	silence kind = iota + 1
	cancelRequest
	resolveRequest

	absent
	running
	lost
	forgotten
	succeeded
	stopped
	notReceived
	refused
	cancelledUnstarted
)

var busy = &contracts.Failure{Code: contracts.FailExecutorBusy}

var endings = map[kind]journal.Ending{
	absent:             {Outcome: contracts.OutcomeAbsent},
	running:            {Outcome: contracts.OutcomeRunning},
	lost:               {Outcome: contracts.OutcomeLost},
	forgotten:          {Outcome: contracts.OutcomeForgotten},
	succeeded:          {Outcome: contracts.OutcomeSucceeded, Result: contracts.Result{Output: []byte(`1`)}},
	stopped:            {Outcome: contracts.OutcomeCancelled, Usage: contracts.Usage{WallMS: new(int64(1))}},
	notReceived:        journal.NotReceived(),
	refused:            journal.Unstarted(contracts.OutcomeNotStarted, busy),
	cancelledUnstarted: journal.Unstarted(contracts.OutcomeCancelled, nil),
}

var (
	executorKey = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	otherKey    = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, ed25519.SeedSize))
)

// cause is all that tells one event from another.
type cause struct {
	kind   kind
	ticket ticketID
	// noResult is for the report of an acknowledged entry, and forged for one that otherKey signed.
	noResult, forged bool
}

type event struct {
	invocation.Event
	name string
	// denies is whether it is the executor's statement that the call never starts.
	denies bool
}

func (t *tables) event(id eventID) *event { return t.events[id] }

func (t *tables) addEvent(c cause) eventID {
	id := t.causes.id(c)
	if int(id) == len(t.events) {
		t.events = append(t.events, t.newEvent(c))
	}
	return id
}

func (t *tables) newEvent(c cause) *event {
	switch c.kind {
	case silence:
		return &event{Event: invocation.Silent{}, name: "silence"}
	case cancelRequest:
		return &event{Event: invocation.Cancel{}, name: "a cancel"}
	case resolveRequest:
		return &event{Event: invocation.Resolve{By: "operator", Reason: "given up"}, name: "a resolve"}
	default:
	}
	ending, key := endings[c.kind], executorKey
	name := string(ending.Outcome)
	if c.forged {
		key, name = otherKey, "a forged "+name
	}
	report := must(contracts.Attest(key, t.tickets.values[c.ticket], ending.Outcome, ending.Usage, ending.Result))
	if c.noResult {
		report.Result, name = contracts.Result{}, name+" with no result"
	}
	denies := !c.forged && deniesStart(&report.Evidence)
	return &event{Event: invocation.Reported{Report: report}, name: name, denies: denies}
}

// deniesStart reports whether evidence says not_started, or cancelled with nothing used.
func deniesStart(e *contracts.SignedEvidence) bool {
	if e == nil {
		return false
	}
	unused := e.Usage.WallMS != nil && *e.Usage.WallMS == 0
	return e.Outcome == contracts.OutcomeNotStarted || (e.Outcome == contracts.OutcomeCancelled && unused)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
