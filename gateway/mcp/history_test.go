package mcp_test

import (
	"fmt"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestAnAgentFindsACallAndMakesItACase(t *testing.T) {
	s := start(t)
	const hiddenCase = `{"input": {"n": 77}, "expected": 154, "hidden": true}`
	first := qilbeetest.Ship(t, s.Client, "double", double, oneCase+"\n"+hiddenCase)
	a := overHTTP(t, s, contracts.CanInvoke, contracts.CanPublish, contracts.CanAudit)
	a.expect("call_tool", `{"name": "double", "input": {"n": 9007199254740993}, "invocation_id": "big"}`)
	if listed := a.expect(
		"list_calls",
		`{"name": "double", "since": "1h"}`,
		`"id":"big"`,
	); len(
		listed["calls"].([]any),
	) != 1 {
		t.Errorf("it lists more than the live call: %v", listed)
	}
	a.expect("get_receipt", `{"invocation_id": "big", "input": true}`, `"input":{"n":9007199254740993}`)
	a.expect("add_case", `{"invocation_id": "big", "expected": 1}`, `"added":true`, `"release_fails":true`)

	hidden := must(s.Client.Export(t.Context(), first.Decision)).HiddenResults.Cases[0].Candidate.Invocation
	a.expect("get_receipt", fmt.Sprintf(`{"invocation_id": %q, "input": true}`, hidden), "isError", "not_found")
	a.expect("add_case", fmt.Sprintf(`{"invocation_id": %q}`, hidden), "isError", "not_found")
}
