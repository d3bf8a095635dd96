package protocol

import (
	"cmp"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/journal/rules"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

const maxGateways = 3

// bounds limit a search. Requests, questions, cancels, lost and repeated messages, gateway
// crashes, backups and prunes need no limit, since they lead to finitely many states.
type bounds struct {
	// gateways each work on one request at a time.
	gateways int
	// restarts of the executor each open an epoch: after a crash, a clean stop or a restore.
	restarts uint8
	// otherCalls has the journal prune calls that were due just before and just after this one.
	otherCalls bool
}

// protocol is the safeguards. Only the tests that remove one change it.
type protocol struct {
	admit, report, restart func(rules.Facts) rules.Decision
	fence                  func(rules.Facts, contracts.Outcome) rules.Decision
	prune                  func(rules.Horizon, rules.Entry, int64) (rules.Horizon, bool)
	apply                  func(invocation.Invocation, invocation.Event, time.Time) (invocation.Step, error)

	// The rest is in code that does I/O, and so is modelled.
	noVersionGuard, loserDispatches bool
}

func realProtocol() protocol {
	return protocol{
		admit: rules.Admit, report: rules.Report, restart: rules.Restart, fence: rules.Fence, prune: rules.Prune,
		apply: invocation.Apply,
	}
}

// state is the whole system. Its zero value is the start. Large values are in the model's tables.
type state struct {
	// network has every request that was sent. Each may arrive at any time, any number of times, or never.
	network  requestSet
	gateways [maxGateways]gateway
	// record is the call in the store.
	record recordID
	// backup starts as an empty journal, so a restore can also wipe the disk.
	disk, backup diskID
	held         operation
	epoch        uint8

	// Only the invariants read these: how often the tool started, and whether anyone was told that it never would.
	starts uint8
	denied bool
}

// canonical is the same for states that differ only in which gateway is which.
func (s state) canonical() state {
	slices.SortFunc(s.gateways[:], func(a, b gateway) int {
		return cmp.Or(cmp.Compare(a.phase, b.phase), cmp.Compare(a.reply, b.reply), cmp.Compare(a.next, b.next))
	})
	return s
}

type model struct {
	bounds
	protocol
	*tables
}

func newModel(b bounds, p protocol) *model { return &model{b, p, newTables()} }

// steps emits every state that can follow s.
func (m *model) steps(s state, emit emitter) {
	for g := range m.gateways {
		m.gatewaySteps(s, g, emit)
	}
	m.deliverySteps(s, emit)
	m.toolSteps(s, emit)
	m.retentionSteps(s, emit)
	m.restartSteps(s, emit)
}

func epochName(epoch uint8) string { return "ABCDEFGH"[epoch : epoch+1] }

type requestKind uint8

const (
	dispatch requestKind = iota
	fence
	cancel
	status
	requestKinds
)

// request is a message to the executor.
type request struct {
	kind   requestKind
	ticket ticketID
}

type requestSet uint32

// only is the set of just this request.
func (r request) only() requestSet { return 1 << (int(r.ticket)*int(requestKinds) + int(r.kind)) }
