package mcp_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestAnAgentReadsWhyItsRevisionWasDeclined(t *testing.T) {
	s := start(t)
	a := overHTTP(t, s, contracts.CanRead, contracts.CanDevelop, contracts.CanEvaluate)
	first := fmt.Sprintf(proposal, double)
	reasoned := strings.Replace(first, "{", `{"reason": "sums are slow",`, 1)
	accepted := a.expect("propose_tool", reasoned, `"stage":"accepted"`)
	if e := must(s.Client.Evaluation(t.Context(), fmt.Sprint(accepted["decision"]), 0)); e.Reason != "sums are slow" {
		t.Errorf("the reason is %q", e.Reason)
	}
	a.expect("describe_tool", `{"name": "double"}`, "isError", "by agent awaits review")
	must(s.Client.Decline(t.Context(), fmt.Sprint(accepted["decision"]), "it has no docstring"))
	a.expect("propose_tool", first, "isError", `"stage":"declined"`, "it has no docstring")
	a.expect("describe_tool", `{"name": "double"}`, "isError", "was declined by", "it has no docstring")

	accepted = a.expect("propose_tool", fmt.Sprintf(proposal, "def run(n: int) -> int: return n + n + 0"), "accepted")
	must(s.Client.Publish(t.Context(), "double", contracts.PublishRequest{Decision: fmt.Sprint(accepted["decision"])}))
	accepted = a.expect("propose_tool", first, `"stage":"accepted"`)
	must(s.Client.Decline(t.Context(), fmt.Sprint(accepted["decision"]), "still none"))
	a.expect("describe_tool", `{"name": "double"}`, `"release":1`, "still none")
}
