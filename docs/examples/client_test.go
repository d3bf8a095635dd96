package examples_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestShipAndCall(t *testing.T) {
	// A program would use client.New, with client.Discover or its own client.Config.
	c := qilbeetest.Start(t, qilbeetest.Options{}).Client
	qilbeetest.Ship(
		t, c, "shout", `def shout(text): return text.upper() + "!"`, `{"input": {"text": "hi"}, "expected": "HI!"}`,
	)

	receipt, err := c.Call(
		t.Context(), "order-1", contracts.CallRequest{Tool: "shout", Input: json.RawMessage(`{"text": "hello"}`)},
	)
	if err != nil || receipt.State != contracts.StateSucceeded || string(receipt.Output) != `"HELLO!"` {
		t.Fatalf("got %+v, %v", receipt, err)
	}

	_, err = c.Call(
		t.Context(), "order-1", contracts.CallRequest{Tool: "shout", Input: json.RawMessage(`{"text": "other"}`)},
	)
	if !errors.Is(err, contracts.IdempotencyConflict) {
		t.Fatalf("another input under the same ID gave %v", err)
	}
}
