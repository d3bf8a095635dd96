package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/gateway/client"
)

type callArguments struct {
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`
	ID    string          `json:"invocation_id"`
}

type idArguments struct {
	ID string `json:"invocation_id"`
}

type receiptArguments struct {
	ID     string `json:"invocation_id"`
	Input  bool   `json:"input"`
	Offset int    `json:"offset"`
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
	id := cmp.Or(a.ID, client.NewID())
	unknown := func(cause error) any {
		return unknownCall(
			id,
			cause,
			askAgain+" If there is no such call, repeat call_tool with this same invocation_id.",
		)
	}
	repeat := false
	if a.ID != "" {
		// A receipt does not say which request made it, and its times are from another machine's clock.
		_, err := s.Client.Status(ctx, id, 0)
		if leavesUnknown(err) {
			return unknown(err), nil
		}
		repeat = err == nil
	}
	s.progress.follow(id)
	receipt, err := s.sendMending(ctx, id, contracts.CallRequest{
		Tool:        a.Name,
		Input:       inputObject(a.Input),
		GeneratedID: a.ID == "",
		WaitMS:      new(s.callWait().Milliseconds()),
	})
	switch {
	case errors.Is(err, contracts.OutcomeUnknown) || (a.ID != "" && leavesUnknown(err)):
		return unknown(err), nil
	case a.ID == "" && errors.Is(err, contracts.InvalidRequest) && strings.Contains(err.Error(), "invocation_id"):
		return nil, fmt.Errorf("%w: %w", errNeedsID, err)
	case err != nil:
		return nil, err
	}
	o := outcomeOf(receipt)
	// A new ID is not offered while using one could double an effect that nobody knows of.
	if a.ID != "" && receipt.State.Final() && receipt.State != contracts.StateAbandoned {
		o.FreshID = client.NewID()
	}
	if repeat {
		o.noteRepeat(receipt.ReservedAt)
	}
	return o.reply(receipt), nil
}

func (s Server) receipt(ctx context.Context, a receiptArguments) (any, error) {
	if s.progress != nil {
		// The reports of a hidden case are hidden too.
		if _, err := s.status(ctx, a.ID, 0); err == nil {
			s.progress.follow(a.ID)
		}
	}
	receipt, err := s.status(ctx, a.ID, s.callWait())
	if leavesUnknown(err) {
		return unknownCall(a.ID, err, askAgain), nil
	}
	var given contracts.CallInput
	if err == nil && a.Input && !receipt.PayloadErased {
		given, err = s.Client.Input(ctx, a.ID)
	}
	o := outcomeOf(receipt)
	o.Input = given.Input
	r := o.reply(receipt)
	if !receipt.PayloadErased {
		r.offset = a.Offset
	}
	if a.Input {
		r.continueWith = "get_receipt with the same arguments"
	}
	return r, err
}

// callOf reads the call that a request is about. An agent may name its tool too.
func (s Server) callOf(ctx context.Context, id, tool string) (contracts.Receipt, error) {
	call, err := s.status(ctx, id, 0)
	if err == nil && tool != "" && tool != call.Tool {
		err = contracts.InvalidRequest.Errorf(
			"name is the tool that was called, which is %s; it can be left out",
			call.Tool,
		)
	}
	return call, err
}

// status keeps a hidden case from a model, even one whose key may see it (R6).
func (s Server) status(ctx context.Context, id string, wait time.Duration) (contracts.Receipt, error) {
	receipt, err := s.Client.Status(ctx, id, wait)
	if receipt.Hidden {
		return contracts.Receipt{}, contracts.NotFound.Errorf("there is no call %q", id)
	}
	return receipt, err
}
