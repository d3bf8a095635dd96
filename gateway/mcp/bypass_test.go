package mcp_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

type reply struct {
	ID     int
	Result struct {
		Content           []struct{ Text string }
		StructuredContent json.RawMessage
		IsError           bool
	}
}

func TestLargeCallsArriveAsTheyWereSent(t *testing.T) {
	inputs := []string{rows(1000), rows(1), rows(2000), rows(100)}
	batch := fmt.Appendf(
		nil,
		"[%s,%s,%s]",
		callMessage(0, inputs[0]),
		callMessage(1, inputs[1]),
		callMessage(2, inputs[2]),
	)
	var replies []reply
	must(0, json.Unmarshal(post(echoEndpoint(), batch).Body.Bytes(), &replies))
	for id, input := range inputs {
		var alone reply
		must(0, json.Unmarshal(post(echoEndpoint(), callMessage(id, input)).Body.Bytes(), &alone))
		replies = append(replies, alone)
	}
	if len(replies) != 3+len(inputs) {
		t.Fatalf("there are %d replies", len(replies))
	}
	for _, r := range replies {
		whole, first := `{"output":`+inputs[r.ID]+`}`, r.Result.Content[0].Text
		if len(r.Result.Content) == 1 && strings.Contains(first, inputs[r.ID]) {
			continue
		}
		if !strings.Contains(first, fmt.Sprint(`"total_bytes":`, len(whole))) ||
			!strings.HasPrefix(whole, r.Result.Content[1].Text) {
			t.Errorf("call %d gave %.300s", r.ID, first)
		}
	}
}

func TestLargeArgumentsAreStillChecked(t *testing.T) {
	for want, input := range map[string]string{
		"duplicate":     `{"a":1,"a":` + rows(1000) + `}`,
		"unknown field": rows(1000) + `,"extra":1`,
	} {
		var r reply
		must(0, json.Unmarshal(post(echoEndpoint(), callMessage(1, input)).Body.Bytes(), &r))
		if said := r.Result.Content[0].Text; !r.Result.IsError || !strings.Contains(said, want) {
			t.Errorf("it said %.300s, and not %q", said, want)
		}
	}
}
