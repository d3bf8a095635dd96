package invocation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// memo is what a reservation binds beyond its ticket.
type memo struct {
	Request     Request       `json:"request"`
	Release     int           `json:"release,omitzero"`
	Network     bool          `json:"network,omitzero"`
	Composite   bool          `json:"composite,omitzero"`
	OutputBytes int           `json:"output_bytes,omitzero"`
	Conditions  digest.Digest `json:"conditions,omitzero"`
	Canary      string        `json:"canary,omitzero"`
}

// Memo is for the executor's journal to keep, so that Recover can rebuild the reservation.
func (r Reservation) Memo() string {
	r.Request.Input = ""
	text, _ := strictjson.Marshal(
		memo{r.Request, r.Release, r.Network, r.Composite, r.OutputBytes, r.Conditions, r.Canary},
	)
	return string(text)
}

// Recover rebuilds an invocation that a restore has lost, as it was when reserved.
func Recover(ticket contracts.Ticket, memoText, executor, publicKey string) (Invocation, error) {
	var m memo
	in, id := Locate(ticket)
	err := CheckTicket(ticket)
	if err == nil {
		err = strictjson.Unmarshal([]byte(memoText), &m)
	}
	if err != nil {
		return Invocation{}, fmt.Errorf("the entry of %q is not one that a gateway made: %w", ticket.Operation, err)
	}
	m.Request.Input = ticket.Input
	v := Reserve(Reservation{
		Namespace:   in,
		ID:          id,
		Request:     m.Request,
		Release:     m.Release,
		Artifact:    ticket.Artifact,
		Profile:     ticket.Profile,
		Isolation:   ticket.Isolation,
		Conditions:  m.Conditions,
		Canary:      m.Canary,
		Network:     m.Network,
		Composite:   m.Composite,
		OutputBytes: m.OutputBytes,
		Placement:   Placement{executor, publicKey, ticket.Epoch},
	}, time.UnixMilli(ticket.DispatchByMS).UTC().Add(-DispatchWindow))
	v.Recovered = true
	return v, nil
}

// CheckTicket refuses a ticket whose operation can name no invocation.
func CheckTicket(ticket contracts.Ticket) error {
	in, id := Locate(ticket)
	return cmp.Or(
		contracts.CheckTenant(in.Tenant), contracts.CheckName("scope", in.Scope), contracts.CheckReference(id),
	)
}

// Knows reports whether a ticket is the invocation's, or one of its OtherTickets.
func (v Invocation) Knows(ticket contracts.Ticket) bool {
	return v.Ticket() == ticket || slices.Contains(v.OtherTickets, ticket)
}

// Recalled is a journal's entry for the call, after a restore.
type Recalled struct {
	Evidence contracts.SignedEvidence
	// Dropped is whether the executor has let the result go, because the lost database had it.
	Dropped bool
}

func (e Recalled) apply(v Invocation, now time.Time) (Step, error) {
	if !v.Knows(e.Evidence.Ticket) {
		v.OtherTickets = append(slices.Clip(v.OtherTickets), e.Evidence.Ticket)
	}
	if v.Ticket() != e.Evidence.Ticket || v.HasResult() {
		return Step{Next: v}, nil
	}
	if err := e.Evidence.CheckSignature(v.PublicKey); err != nil {
		return Step{Next: v}, fmt.Errorf("the entry of %q is not evidence: %w", e.Evidence.Operation, err)
	}
	// Which children it had, and so whether it may count as a success (I11), went with the database.
	if v.Composite && !v.State.Final() && e.Evidence.Outcome != contracts.OutcomeNotStarted {
		v.State = contracts.StateAbandoned
		v.Reason = "a restore of the database lost track of its children"
		v.SettledAt = now
	}
	if !e.Dropped {
		return Step{Next: v}, nil
	}
	v = v.withEvidence(&e.Evidence, v.endedAbout(e.Evidence, now))
	v.Erased = v.Erased || v.HasResult()
	return Step{Next: v}, nil
}

// endedAbout estimates when a call ended, for one whose settling a restore may have lost. Evidence has no clock time.
func (v Invocation) endedAbout(evidence contracts.SignedEvidence, now time.Time) time.Time {
	if !contracts.State(evidence.Outcome).Final() {
		return now
	}
	ended := v.ReservedAt
	if wall := evidence.Usage.WallMS; wall != nil {
		ended = ended.Add(time.Duration(*wall) * time.Millisecond)
	}
	if ended.After(now) {
		return now
	}
	return ended
}
