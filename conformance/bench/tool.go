package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// tool takes {"n": N} and returns {"n": N * factor}. Each call has an N of its own, so no stale answer passes.
type tool struct {
	name   string
	factor int
	push   contracts.PushRequest
	// rows, if set, go in beside N, and must come back.
	rows []byte
}

type message struct {
	N int `json:"n"`
}

// newID is spread evenly over the keys, as callers' IDs are.
func newID() string { return fmt.Sprintf("%010x%010x", rand.Int64N(1<<40), rand.Int64N(1<<40)) }

func newQuestion() message { return message{1 + rand.IntN(1<<30)} }

func (m message) json() json.RawMessage { return fmt.Appendf(nil, `{"n":%d}`, m.N) }

func (t tool) json(m message) json.RawMessage {
	if t.rows == nil {
		return m.json()
	}
	return slices.Concat(fmt.Appendf(nil, `{"n":%d,"rows":`, m.N), t.rows, []byte("}"))
}

func (t tool) request(question message) contracts.CallRequest {
	return contracts.CallRequest{Tool: t.name, Input: t.json(question)}
}

// checkOutput parses only an answer that differs as bytes, since its time counts as the call's.
func (t tool) checkOutput(question message, output []byte) error {
	expected := t.json(message{question.N * t.factor})
	if bytes.Equal(output, expected) {
		return nil
	}
	var compact bytes.Buffer
	if json.Compact(&compact, output) != nil || !bytes.Equal(compact.Bytes(), expected) {
		return fmt.Errorf("%s answered %.200q to %s", t.name, output, question.json())
	}
	return nil
}

func (t tool) checkReceipt(id string, question message, receipt contracts.Receipt) error {
	if receipt.ID != id || receipt.State != contracts.StateSucceeded {
		return fmt.Errorf("call %s has the receipt of %s, which is %s: %+v",
			id, receipt.ID, receipt.State, receipt.Error)
	}
	return t.checkOutput(question, receipt.Output)
}

func (t tool) call(ctx context.Context, c *client.Client, id string, question message) error {
	receipt, err := c.Call(ctx, id, t.request(question))
	if err != nil {
		return err
	}
	return t.checkReceipt(id, question, receipt)
}

// calls makes new calls, each as any one of the clients.
func (t tool) calls(clients ...*client.Client) operation {
	return func(ctx context.Context) error {
		return t.call(ctx, clients[rand.IntN(len(clients))], newID(), newQuestion())
	}
}

func (t tool) testCase(question message) contracts.Case {
	return contracts.Case{Input: t.json(question), Expected: t.json(message{question.N * t.factor})}
}

// ship evaluates the tool and releases it.
func (t tool) ship(ctx context.Context, c *client.Client) error {
	cases := []contracts.Case{t.testCase(message{1})}
	request := contracts.EvaluationRequest{Tool: t.name, Push: &t.push, Cases: cases}
	if err := programs.Ship(ctx, c, t.name+"-first", request); err != nil {
		return fmt.Errorf("ship %s: %w", t.name, err)
	}
	return nil
}
