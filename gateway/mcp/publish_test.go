package mcp_test

import (
	"fmt"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestAnAgentAcceptsChangedAnswersAndRunsACanary(t *testing.T) {
	a := overHTTP(t, start(t), contracts.Capabilities()...)
	a.expect("propose_tool", fmt.Sprintf(proposal, double), `"release":1`)
	a.expect("call_tool", `{"name": "double", "input": {"n": 3}}`, "6")
	square := fmt.Sprintf(proposal, "def run(n: int) -> int: return n * n")[1:]
	a.expect("propose_tool", `{"canary": 0, `+square, "isError", "from 1 to 50")
	refused := a.expect("propose_tool", `{"canary": 10, `+square,
		"isError", `"input":{"n":3}`, `"old":{"output":6}`, `"new":{"output":9}`, "accept_changes")
	accepting := fmt.Sprintf(`{"canary": 10, "accept_changes": true, "proposal_id": %q, `, refused["proposal_id"])
	a.expect("propose_tool", accepting+square, `"stage":"canary"`)
	a.expect("manage_canary", `{"name": "double", "action": "show"}`, `"percent":10`)
	a.expect("manage_canary", `{"name": "double", "action": "promote"}`, `"release":2`)
	a.expect("manage_canary", `{"name": "double", "action": "stop"}`, "isError", "it became release 2")
}
