package contracts

import (
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// EventKind is what an Event tells of.
type EventKind string

// The kinds of event. A subscriber must ignore one that it does not know.
const (
	// CallSettled has Call and Usage.
	CallSettled EventKind = "call.settled"
	// UsageCorrected has Usage, when evidence has arrived for a call that was abandoned (I7).
	UsageCorrected EventKind = "usage.corrected"
	// ToolReleased has Release. A rollback, a fallback and a move each make one too.
	ToolReleased EventKind = "tool.released"
	// EvaluationDecided has Decision, whatever the verdict.
	EvaluationDecided EventKind = "evaluation.decided"
)

// Event is what a host's subscriber is told. It holds no input, result, source or case.
type Event struct {
	// ID is the same each time that the event is delivered, and no other event has it.
	ID   string    `json:"id"`
	Kind EventKind `json:"kind"`
	Namespace

	// UsedAt goes with Usage, and says which day or month that belongs to.
	UsedAt time.Time `json:"used_at,omitzero"`

	Call *CallSummary `json:"call,omitzero"`
	// Usage is what to add to the total of a tool and a caller. In a correction, Unmeasured may be negative.
	Usage    *UsageTotal      `json:"usage,omitzero"`
	Release  *Release         `json:"release,omitzero"`
	Decision *DecisionSummary `json:"decision,omitzero"`
}

// DecisionSummary is how an evaluation ended. It leaves out the reason, which may quote a case.
type DecisionSummary struct {
	// ID is the evaluation's too.
	ID          string        `json:"id"`
	Tool        string        `json:"tool"`
	Candidate   digest.Digest `json:"candidate"`
	Verdict     Verdict       `json:"verdict"`
	RequestedBy string        `json:"requested_by"`
	DecidedAt   time.Time     `json:"decided_at"`
}
