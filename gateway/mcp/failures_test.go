package mcp_test

import (
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestAnAgentSeesHowAToolFails(t *testing.T) {
	s := start(t)
	qilbeetest.Ship(t, s.Client, "invert", "def invert(n: int): return 1 / n\n", `{"input": {"n": 1}, "expected": 1}`)
	must(s.Client.Call(t.Context(), "zero", contracts.CallRequest{Tool: "invert", Input: []byte(`{"n": 0}`)}))
	for len(must(s.Client.Failures(t.Context(), "invert", 0)).Groups) == 0 {
		time.Sleep(20 * time.Millisecond)
	}
	overHTTP(t, s, contracts.CanRead).expect(
		"list_failures", `{"name": "invert"}`, `"release":1`, `"kind":"bug"`, `"samples":["zero"]`, "division by zero",
	)
}
