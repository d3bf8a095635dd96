package mcp

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

const askAgain = "The outcome is not known yet. Ask get_receipt with this invocation_id. " +
	"Do not call the tool again: it may have run."

// outcome is a receipt, as far as an agent needs it.
type outcome struct {
	ID      string          `json:"invocation_id"`
	State   contracts.State `json:"state"`
	Tool    string          `json:"tool,omitzero"`
	Release *int            `json:"release,omitzero"`
	Canary  string          `json:"canary,omitzero"`
	Replay  bool            `json:"replay,omitzero"`
	// FirstCalledAt is of a repeat: a request whose ID had been used before.
	Repeat        bool               `json:"repeat,omitzero"`
	FirstCalledAt time.Time          `json:"first_called_at,omitzero"`
	Output        json.RawMessage    `json:"output,omitzero"`
	Error         *contracts.Failure `json:"error,omitzero"`
	Logs          string             `json:"logs,omitzero"`
	Reason        string             `json:"reason,omitzero"`
	Hints         []string           `json:"hints,omitzero"`
	// Sent is of a call whose effects are unknown.
	Sent    []contracts.SentRequest `json:"sent_at_least,omitzero"`
	Next    string                  `json:"next,omitzero"`
	FreshID string                  `json:"fresh_invocation_id,omitzero"`
	// Input is last, so that asking for it moves nothing else in an answer that is cut.
	Input json.RawMessage `json:"input,omitzero"`
}

func outcomeOf(r contracts.Receipt) outcome {
	o := outcome{
		ID:      r.ID,
		State:   r.State,
		Tool:    r.Tool,
		Release: r.Release,
		Canary:  r.Canary,
		Replay:  r.Replay,
		Error:   r.Error,
		Logs:    r.Logs,
		Reason:  r.Reason,
	}
	if r.Hosts != nil {
		o.Hints = r.Hosts.Hints
		if r.State == contracts.StateUnknown || r.State == contracts.StateAbandoned {
			o.Sent = r.Hosts.Requests
		}
	}
	switch {
	case r.PayloadErased:
		o.Reason = "its input and result have been erased"
	case r.State == contracts.StateSucceeded:
		o.Output = r.Output
	case r.State == contracts.StateFailed:
		o.Next = "It ran and failed, and may have done part of its work. To try again, use a new invocation_id."
	case r.State == contracts.StateNotStarted:
		o.Next = "It never ran. To try again, use a new invocation_id."
	case r.State == contracts.StateAbandoned:
		o.Next = "It was closed with its effects unknown. Find out what it did before you call again."
	case r.State == contracts.StateRunning:
		o.Next = "It is still running. Wait for its result with get_receipt and this invocation_id."
	case !r.State.Final():
		o.Next = askAgain
	}
	if len(o.Sent) > 0 {
		o.Next += " It sent, or was about to send, the requests in sent_at_least. One that is absent may have been sent too."
	}
	return o
}

func (o *outcome) noteRepeat(first time.Time) {
	o.Repeat, o.FirstCalledAt = true, first.UTC().Truncate(time.Second)
	note := "This is a repeat: nothing new ran, and this is the answer of the call made under this invocation_id at " +
		o.FirstCalledAt.Format(time.RFC3339) + "."
	if o.FreshID != "" {
		note += " If you meant a new call, make it with fresh_invocation_id."
	}
	o.Next = strings.TrimSpace(note + " " + o.Next)
}

// reply is an error result unless the call has succeeded or is running.
func (o outcome) reply(r contracts.Receipt) reply {
	return reply{
		answer:       o,
		isError:      r.PayloadErased || (r.State != contracts.StateSucceeded && r.State != contracts.StateRunning),
		continueWith: "get_receipt with this invocation_id",
		call:         r.ID,
		files:        r.Files,
	}
}
