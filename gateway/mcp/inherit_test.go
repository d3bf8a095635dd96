package mcp_test

import (
	"fmt"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestAProposalSaysWhatItInherited(t *testing.T) {
	const source = "def twice(n: int): return 2 * n\ndef other(): pass\n"
	s := start(t)
	proposing := func(source, more string) string {
		return fmt.Sprintf(`{"name": "double", "source": %q, "cases": [%s] %s}`, source, oneCase, more)
	}
	a := overHTTP(t, s, contracts.Capabilities()...)
	a.expect("propose_tool", proposing(source, `, "function": "twice"`), `"release":1`)
	a.expect("propose_tool", proposing(source+"# again", ""), `"release":2`, `"inherited":{`, `"function":"twice"`)
	overHTTP(
		t,
		s,
		contracts.CanDevelop,
	).expect(
		"propose_tool",
		proposing(source, ""),
		`"stage":"pushed"`,
		`"function":"twice"`,
	)
	a.expect("propose_tool", proposing(source, `, "no_inherit": true`), "isError", "more than one function")
}

func TestAProposalSaysWhatItsFileDropped(t *testing.T) {
	s := start(t)
	must(s.Client.SetSecret(t.Context(), "TOKEN", "hunter2"))
	must(s.Client.Grant(t.Context(), "double", contracts.GrantRequest{Secrets: []string{"TOKEN"}}))
	source := "# /// script\n# [tool.qilbee]\n# secrets = []\n# ///\n" + double
	arguments := fmt.Sprintf(`"name": "double", "source": %q, "cases": [%s]`, source, oneCase)
	a := overHTTP(t, s, contracts.Capabilities()...)
	a.expect("propose_tool", `{"secrets": ["TOKEN"], `+arguments+"}", `"release":1`)
	const dropped = `"dropped":{"secrets":["TOKEN"]}`
	overHTTP(t, s, contracts.CanDevelop).expect("propose_tool", "{"+arguments+"}", `"stage":"pushed"`, dropped)
	a.expect("propose_tool", "{"+arguments+"}", `"release":2`, dropped)
}

func TestARepairSaysWhatItsCandidateInherits(t *testing.T) {
	a := overHTTP(t, start(t), contracts.Capabilities()...)
	a.expect("propose_tool", fmt.Sprintf(`{"name": "double", "source": %q, "function": "twice", "cases": [%s]}`,
		"def twice(n: int): return 2 * n\ndef other(): pass\n", oneCase), `"release":1`)
	a.expect("call_tool", `{"name": "double", "input": {"n": 3}, "invocation_id": "odd"}`, `"output":6`)
	a.expect(
		"request_repair", `{"invocation_id": "odd", "expected": 7}`, "isError", `"inherited":{`, `"function":"twice"`,
	)
}
