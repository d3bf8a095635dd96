package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/gateway/client"
)

const askAgain = "The outcome is not known yet. Ask get_receipt with this invocation_id. " +
	"Do not call the tool again: it may have run."

// outcome is a receipt, as far as an agent needs it.
type outcome struct {
	ID      string             `json:"invocation_id"`
	State   contracts.State    `json:"state"`
	Tool    string             `json:"tool,omitzero"`
	Release *int               `json:"release,omitzero"`
	Canary  string             `json:"canary,omitzero"`
	Replay  bool               `json:"replay,omitzero"`
	Input   json.RawMessage    `json:"input,omitzero"`
	Output  json.RawMessage    `json:"output,omitzero"`
	Error   *contracts.Failure `json:"error,omitzero"`
	Logs    string             `json:"logs,omitzero"`
	Reason  string             `json:"reason,omitzero"`
	Hints   []string           `json:"hints,omitzero"`
	// Sent is of a call whose effects are unknown.
	Sent []contracts.SentRequest `json:"sent_at_least,omitzero"`
	Next string                  `json:"next,omitzero"`
}

type callArguments struct {
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`
	ID    string          `json:"invocation_id"`
}

type idArguments struct {
	ID string `json:"invocation_id"`
}

type receiptArguments struct {
	ID    string `json:"invocation_id"`
	Input bool   `json:"input"`
}

// callTool decodes its own arguments, since a call's input is exempt from the bounds on other requests.
func (s Server) callTool(ctx context.Context, raw json.RawMessage) (any, error) {
	var a callArguments
	if err := strictjson.UnmarshalWithInput(raw, &a, &a.Input); err != nil {
		return nil, unreadableArguments(err)
	}
	return s.call(ctx, a)
}

// call chooses its ID once. The client keeps that for each of its own retries.
func (s Server) call(ctx context.Context, a callArguments) (any, error) {
	if a.Input == nil {
		a.Input = json.RawMessage(`{}`)
	}
	id := cmp.Or(a.ID, client.NewID())
	receipt, err := s.Client.Call(ctx, id, contracts.CallRequest{
		Tool:        a.Name,
		Input:       a.Input,
		GeneratedID: a.ID == "",
		WaitMS:      new(maxWait.Milliseconds()),
	})
	if errors.Is(err, contracts.OutcomeUnknown) || (a.ID != "" && leavesUnknown(err)) {
		next := askAgain + " If there is no such call, repeat call_tool with this same invocation_id."
		return unknownCall(id, err, next), nil
	}
	return outcomeOf(receipt, nil, contracts.StateSucceeded), err
}

func (s Server) receipt(ctx context.Context, a receiptArguments) (any, error) {
	receipt, err := s.status(ctx, a.ID, maxWait/3)
	if leavesUnknown(err) {
		return unknownCall(a.ID, err, askAgain), nil
	}
	var given contracts.CallInput
	if err == nil && a.Input && !receipt.PayloadErased {
		given, err = s.Client.Input(ctx, a.ID)
	}
	return outcomeOf(receipt, given.Input, contracts.StateSucceeded), err
}

func (s Server) cancel(ctx context.Context, a idArguments) (any, error) {
	receipt, err := s.status(ctx, a.ID, 0)
	if err == nil {
		receipt, err = s.Client.Cancel(ctx, a.ID)
	}
	if leavesUnknown(err) {
		return unknownCall(a.ID, err, "The call may still be running. Repeat cancel_call with this invocation_id."), nil
	}
	return outcomeOf(receipt, nil, contracts.StateCancelled), err
}

// status keeps a hidden case from a model, even one whose key may see it (R6).
func (s Server) status(ctx context.Context, id string, wait time.Duration) (contracts.Receipt, error) {
	receipt, err := s.Client.Status(ctx, id, wait)
	if receipt.Hidden {
		return contracts.Receipt{}, contracts.NotFound.Errorf("there is no call %q", id)
	}
	return receipt, err
}

// outcomeOf summarises a receipt. It is an errorResult unless the call is in the wanted state.
func outcomeOf(r contracts.Receipt, input json.RawMessage, wanted contracts.State) any {
	o := outcome{
		ID:      r.ID,
		State:   r.State,
		Tool:    r.Tool,
		Release: r.Release,
		Canary:  r.Canary,
		Replay:  r.Replay,
		Input:   input,
		Error:   r.Error,
		Logs:    r.Logs,
		Reason:  r.Reason,
	}
	if r.Hosts != nil {
		o.Hints, o.Sent = r.Hosts.Hints, r.Hosts.Requests
	}
	switch {
	case r.PayloadErased:
		o.Reason = "its input and result have been erased"
		return errorResult{o}
	case r.State == contracts.StateSucceeded:
		o.Output = r.Output
	case r.State == contracts.StateNotStarted:
		o.Next = "It never ran. To try again, use a new invocation_id."
	case r.State == contracts.StateAbandoned:
		o.Next = "It was closed with its effects unknown. Find out what it did before you call again."
	case !r.State.Final():
		o.Next = askAgain
	}
	if len(o.Sent) > 0 {
		o.Next += " It sent, or was about to send, the requests in sent_at_least. One that is absent may have been sent too."
	}
	if r.State != wanted {
		return errorResult{o}
	}
	return o
}
