package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/qilbee-tools/platform/qilbee/learning"
)

func (h *host) capabilities(struct{}) (learning.Capabilities, error) {
	return learning.Capabilities{
		Format:              learning.Format,
		Identity:            executorIdentity,
		CalibrationDigest:   h.calibration,
		ResetIsolated:       true,
		RequestIdempotency:  true,
		AuthoritativeStatus: true,
		FenceAndDeadline:    true,
		Cancellation:        true,
		CompleteJournal:     true,
	}, nil
}

func (h *host) reset(header learning.Header) (none learning.Reset, err error) {
	known, err := h.attempt(header)
	if err != nil {
		return none, err
	}
	o, err := h.order(header.Case)
	if err != nil {
		return none, err
	}
	request, err := learning.Digest(header)
	switch me := executorIdentity; {
	case err != nil:
		return none, err
	case known.Request != "":
		return none, errors.New("the attempt was already reset, or cancelled")
	case header.Format != learning.Format || header.Budget != budget || header.ModelDigest != me.ModelDigest || header.EnvironmentDigest != me.EnvironmentDigest ||
		header.BaseMemoryDigest != me.BaseMemoryDigest || !maps.Equal(header.ToolVersions, me.ToolVersions):
		return none, errors.New("the header is pinned to another executor")
	}
	started := h.nowMS()
	if started >= header.DeadlineMS {
		return none, errors.New("the deadline has passed")
	}
	if err := h.raiseFence(header.FencingToken); err != nil {
		return none, err
	}
	err = h.saveAttempt(newAttempt(request, header, o.World, started))
	return learning.Reset{
		RequestDigest:      request,
		Identity:           executorIdentity,
		InitialStateDigest: header.Case.InitialStateDigest,
		Task:               o.Task,
	}, err
}

// decide charges every question to the journal, a repeated one too.
func (h *host) decide(question learning.Question) (learning.Choice, error) {
	a, err := h.attemptByID(question.DispatchID)
	if err == nil {
		err = h.checkOpen(a)
	}
	if err != nil {
		return learning.Choice{}, err
	}
	choice := fixtureModel(question.Task, question.Procedure, question.Feedback)
	*a.Journal.InputTokens += choice.InputTokens
	*a.Journal.OutputTokens += choice.OutputTokens
	return choice, h.saveAttempt(a)
}

func (h *host) act(action learning.Action, call learning.ToolCall) (none learning.ToolReply, err error) {
	a, err := h.attempt(call.Request)
	switch done := uint64(len(a.Replies)); {
	case err != nil:
		return none, err
	case call.RequestDigest != a.Request || call.IdempotencyKey != fmt.Sprintf("%s:%d", a.Header.DispatchID, call.Sequence):
		return none, errors.New("the request's digest or idempotency key is not this attempt's")
	case call.Sequence < done && a.Journal.Events[call.Sequence].Action == action:
		return a.Replies[call.Sequence], nil
	case call.Sequence != done || done >= a.Header.Budget.ToolCalls:
		return none, errors.New("the call is out of sequence, or over the budget")
	}
	if err := h.checkOpen(a); err != nil {
		return none, err
	}
	after, succeeded := a.World.After(action)
	reply := learning.ToolReply{Public: public(action, after), Terminal: action == learning.Commit}
	event := learning.Event{
		Sequence:  call.Sequence,
		Action:    action,
		Before:    a.World,
		After:     after,
		Succeeded: succeeded,
	}
	a.Journal.Events = append(a.Journal.Events, event)
	a.World, a.Replies = after, append(a.Replies, reply)
	return reply, h.saveAttempt(a)
}

// public is what a model is told of an action. Only inspecting shows the requirement.
func public(action learning.Action, world learning.State) json.RawMessage {
	switch action {
	case learning.Inspect:
		return fmt.Appendf(nil, `{"requirement":%q}`, world.Requirement)
	case learning.Prepare:
		return fmt.Appendf(nil, `{"prepared":%t}`, world.Prepared)
	default:
		return fmt.Appendf(nil, `{"committed":%t}`, world.Committed)
	}
}

func (h *host) finish(sealing learning.Sealing) (map[string]bool, error) {
	a, err := h.attempt(sealing.Request)
	if err != nil || a.Journal == nil || sealing.RequestDigest != a.Request {
		return nil, cmp.Or(err, errors.New("there is no such attempt"))
	}
	a.seal(h.nowMS())
	return map[string]bool{"sealed": true}, h.saveAttempt(a)
}

// cancel seals an empty journal for an attempt that it has not heard of. That
// shuts out a reset which is still on its way, and gives the attempt an outcome.
func (h *host) cancel(header learning.Header) (map[string]bool, error) {
	a, err := h.attempt(header)
	if err != nil {
		return nil, err
	}
	request, err := learning.Digest(header)
	if err != nil {
		return nil, err
	}
	if a.Journal == nil {
		o, err := h.order(header.Case)
		if err != nil {
			return nil, err
		}
		a = newAttempt(request, header, o.World, h.nowMS())
	}
	a.seal(h.nowMS())
	return map[string]bool{"cancelled": true}, h.saveAttempt(a)
}

func (h *host) status(header learning.Header) (learning.Status, error) {
	a, err := h.attempt(header)
	if err != nil {
		return learning.Status{}, err
	}
	request, err := learning.Digest(header)
	status := learning.Status{RequestDigest: request, State: learning.Running}
	if a.Journal == nil {
		status.State = learning.NotStarted
	} else if a.Journal.Finished {
		status.State = learning.Finished
	}
	return status, err
}
