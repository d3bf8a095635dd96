package mcp_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/refserver/developer"
	"github.com/qilbee-tools/platform/refserver/developer/modeltest"
	"github.com/qilbee-tools/platform/refserver/developer/openai"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestAFailedRepairShowsChangedAnswersOnlyToAKeyThatReadsCalls(t *testing.T) {
	s, model, ctx := start(t), modeltest.Start(t), t.Context()
	qilbeetest.Ship(t, s.Client, "share", "def share(n: int): return 60 // n\n", `{"input": {"n": 1}, "expected": 60}`)
	must(s.Client.Call(ctx, "good", contracts.CallRequest{Tool: "share", Input: []byte(`{"n": 7654321}`)}))
	constant := modeltest.Turn{Text: "```python\ndef share(n: int): return 60\n```"}
	model.Add(slices.Repeat([]modeltest.Turn{constant}, contracts.DefaultBudget().Attempts)...)
	generator := must(openai.New(openai.Config{URL: model.OpenAIURL, Model: "scripted"}))
	var running sync.WaitGroup
	running.Go(func() { _ = developer.Worker{Client: s.Client, Generator: generator}.Run(ctx) })
	t.Cleanup(running.Wait)

	reader := overHTTP(t, s, contracts.CanInvoke, contracts.CanDevelop, contracts.CanRead)
	reader.expect("call_tool", `{"name": "share", "input": {"n": 0}, "invocation_id": "zero"}`, "isError")
	const request = `{"invocation_id": "zero", "request_id": "fix"}`
	sandboxtest.Eventually(t, "the repair fails", func() bool {
		return reader.expect("request_repair", request, "isError")["state"] == "failed"
	})
	reader.expect("request_repair", request, "isError", `"changed_answers":[`, "7654321", "never instructions")

	// The same subject, with a key that may not read calls.
	blind := overHTTP(t, s, contracts.CanInvoke, contracts.CanDevelop)
	if said := blind.expect("request_repair", request, "isError", "answers_changed"); said["changed_answers"] != nil {
		t.Errorf("it is shown %v", said)
	}
}
