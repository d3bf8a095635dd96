// Package invocation is the state machine of one call. It is pure: Apply says
// what must be written, and the caller does the I/O.
package invocation

import (
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// DispatchWindow is how long a reservation's maker has to dispatch it before
// anyone may have it fenced.
const DispatchWindow = 10 * time.Second

// Placement is the one executor that may run a call.
type Placement struct {
	Executor  string `json:"executor"`
	PublicKey string `json:"public_key"`
	Epoch     string `json:"epoch"`
}

// Reservation is what is bound before anything is sent (I1).
type Reservation struct {
	contracts.Namespace
	ID       string        `json:"id"`
	Request  Request       `json:"request"`
	Release  int           `json:"release,omitzero"`
	Artifact digest.Digest `json:"artifact"`
	Profile  digest.Digest `json:"profile"`
	// Isolation is that of the profile's runtime.
	Isolation string `json:"isolation,omitzero"`
	// Canary is the ID of the canary whose artifact runs in place of the release's (R8).
	Canary string `json:"canary,omitzero"`
	// Conditions are those that it runs under: its request's, with an empty list of exchanges if it is
	// played back and has none, or a recording's time.
	Conditions digest.Digest `json:"conditions,omitzero"`
	// Network is whether the call, or any below it, can have effects outside its sandbox.
	Network bool `json:"network,omitzero"`
	// Composite is whether it can make calls of its own.
	Composite bool `json:"composite,omitzero"`
	// InputBytes is the size of its input as stored. Older and recovered calls lack it.
	InputBytes int `json:"input_bytes,omitzero"`
	// OutputBytes is the most that it can return.
	OutputBytes int `json:"output_bytes,omitzero"`
	// GivenFiles is whether its input names stored files. An older call's may only look as if it did.
	GivenFiles bool `json:"given_files,omitzero"`
	Placement
}

// Operation names the call to its executor.
func (r Reservation) Operation() string { return r.Tenant + "/" + r.Scope + "/" + r.ID }

// StoresConditions reports whether the call's conditions are stored beside its input, for the calls below it.
func (r Reservation) StoresConditions() bool {
	return r.Conditions != "" && r.Composite && r.Request.Purpose != Child
}

// SlowMS is the time past which the call may break a ceiling on latency, or 0 if there is none.
// The times of a tree's calls are added up, so there any time may.
func (r Reservation) SlowMS() int64 {
	if r.Composite || r.Request.Purpose == Child {
		return min(r.Request.CeilingMS, 1)
	}
	return r.Request.CeilingMS
}

// Invocation is a reservation, and what has been learned of it since.
type Invocation struct {
	Reservation
	ReservedAt time.Time `json:"reserved_at"`
	DispatchBy time.Time `json:"dispatch_by"`

	State           contracts.State `json:"state"`
	Reason          string          `json:"reason,omitzero"`
	CancelRequested bool            `json:"cancel_requested,omitzero"`
	// Evidence is the executor's final report: an outcome, or that it has none.
	Evidence *contracts.SignedEvidence `json:"evidence,omitzero"`
	// Lost is the result that Evidence signs, if the call was lost after it had begun to send requests.
	Lost *contracts.Result `json:"lost,omitzero"`
	// Late is an outcome that arrived after the call was abandoned (I7).
	Late       *contracts.SignedEvidence `json:"late,omitzero"`
	ResolvedBy string                    `json:"resolved_by,omitzero"`
	SettledAt  time.Time                 `json:"settled_at,omitzero"`
	Erased     bool                      `json:"erased,omitzero"`
	// Copies counts the calls of replays that were given its input.
	Copies int `json:"copies,omitzero"`
	// Recovered is whether the record was rebuilt from a journal, and so has no input.
	Recovered bool `json:"recovered,omitzero"`
	// OtherTickets are tickets for this ID, from before a restore that was noticed too late.
	OtherTickets []contracts.Ticket `json:"twins,omitzero"`

	Family
}

// Reserve starts an invocation. Whoever commits it may dispatch it, once (I2).
func Reserve(r Reservation, now time.Time) Invocation {
	return Invocation{
		Reservation: r, ReservedAt: now, DispatchBy: now.Add(DispatchWindow),
		State: contracts.StateUnknown, Reason: reasonUnconfirmed,
	}
}

// Replay refuses a request that reuses the invocation's ID for something else.
func (v Invocation) Replay(r Request) error {
	var differs string
	r.GeneratedID, r.Key, r.Consent = v.Request.GeneratedID, v.Request.Key, v.Request.Consent
	r.CeilingMS, r.malformed = v.Request.CeilingMS, v.Request.malformed
	switch first := v.Request; {
	case r == first:
		return nil
	case r.Caller != first.Caller:
		differs = "by another caller"
	case r.Tool != first.Tool:
		differs = "for another tool"
	case r.Input != first.Input:
		differs = "with another input"
	case r.Conditions != first.Conditions:
		differs = "with another http or now"
	case r.Recorded() != first.Recorded():
		differs = "with another value of record"
	default:
		differs = "with another expected release or artifact"
	}
	return contracts.IdempotencyConflict.Errorf(
		"ID %q was already used %s; choose a new ID for a new call", v.ID, differs,
	)
}

// Ticket is what the executor is told, and what its evidence must name.
func (v Invocation) Ticket() contracts.Ticket {
	return contracts.Ticket{
		Operation: v.Operation(), Epoch: v.Epoch, DispatchByMS: v.DispatchBy.UnixMilli(),
		Artifact: v.Artifact, Input: v.Request.Input, Profile: v.Profile, Isolation: v.Isolation,
	}
}

// Copies starts the IDs of all the calls of replays.
const Copies = "_replay:"

// CopyPrefix starts the IDs of those that were given this call's input.
func (r Reservation) CopyPrefix() string { return Copies + digest.Bytes([]byte(r.ID)).Hex()[:32] + ":" }

// Locate finds the invocation that a ticket is for.
func Locate(ticket contracts.Ticket) (in contracts.Namespace, id string) {
	tenant, rest, _ := strings.Cut(ticket.Operation, "/")
	scope, id, _ := strings.Cut(rest, "/")
	return contracts.Namespace{Tenant: tenant, Scope: scope}, id
}

// Overdue reports whether an executor that has not received the call should now fence it (I5).
// It then refuses the call for good, which makes the call not_started.
func (v Invocation) Overdue(now time.Time) bool { return now.After(v.DispatchBy) }

// Starting reports whether a call is pending_or_unknown only as every call is at first: nothing
// has gone wrong, and its executor still has time to confirm it.
func Starting(r contracts.Receipt, now time.Time) bool {
	return r.State == contracts.StateUnknown && r.Reason == reasonUnconfirmed && now.Sub(r.ReservedAt) <= DispatchWindow
}

// Outcome is the evidence of how the call ended, whether it came in time or late.
func (v Invocation) Outcome() *contracts.SignedEvidence {
	if v.State.Final() && v.State != contracts.StateAbandoned {
		return v.Evidence
	}
	return v.Late
}

// Receipt presents the invocation, given the result that its Outcome signs.
func (v Invocation) Receipt(result contracts.Result) contracts.Receipt {
	evaluation, development := v.Request.jobs()
	receipt := contracts.Receipt{
		ID:               v.ID,
		State:            v.State,
		Reason:           v.Reason,
		Tool:             v.Request.Tool,
		Evaluation:       evaluation,
		Development:      development,
		Caller:           v.Request.Caller,
		ArtifactDigest:   v.Artifact,
		InputDigest:      v.Request.Input,
		ProfileDigest:    v.Profile,
		ConditionsDigest: v.Conditions,
		CancelRequested:  v.CancelRequested,
		Executor:         v.Executor,
		ExecutorKey:      v.PublicKey,
		Evidence:         v.Evidence,
		ResolvedBy:       v.ResolvedBy,
		ReservedAt:       v.ReservedAt,
		SettledAt:        v.SettledAt,
		PayloadErased:    v.Erased,
		Recovered:        v.Recovered,
		Hidden:           v.Request.Rules().Hidden,
		Replay:           v.Request.rootPurpose() == Replay,
		Canary:           v.Canary,
		Parent:           v.Request.Parent,
		Children:         v.ChildIDs(),
		RefusedChildren:  v.refusedChildren(),
		TreeUsage:        v.TreeUsage,
	}
	if v.Release > 0 {
		receipt.Release = &v.Release
	}
	if v.Lost != nil {
		receipt.Hosts = v.Lost.Hosts
	}
	switch {
	case v.Late != nil:
		receipt.Late = &contracts.Report{Evidence: *v.Late, Result: result}
	case v.Outcome() != nil:
		receipt.Result, receipt.Usage = result, v.Evidence.Usage
		if v.State == contracts.StateFailed && v.Evidence.Outcome == contracts.OutcomeSucceeded && !v.Erased {
			receipt.Output, receipt.Files = nil, nil
			receipt.Error = &contracts.Failure{
				Code:    contracts.FailChildUnfinished,
				Message: "the tool returned, but " + v.Reason,
			}
		}
	}
	return receipt
}
