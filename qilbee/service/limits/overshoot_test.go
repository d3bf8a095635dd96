package limits_test

import (
	"errors"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// With the feed stopped, each gateway knows only its own calls. That is the worst case of the overshoot.
func TestOvershootWithTwoGatewaysAndNoTotals(t *testing.T) {
	w := start(t, refserver.Config{})
	qilbeetest.Ship(t, w.acme, "f", rig.Double, rig.Two)
	w.limit(calls(4))
	w.awaitUse(1)
	w.store.feedStopped.Store(true)
	w.limit(calls(5)) // which has this server read the use
	for _, gateway := range []*client.Client{w.acme, w.anotherGateway()} {
		w.await(gateway, contracts.NotFound)
		ran := 0
		for ; ran < 10; ran++ {
			if _, err := w.call(gateway, client.NewID(), "f"); errors.Is(err, contracts.QuotaExceeded) {
				break
			}
		}
		if ran != 4 {
			t.Errorf("a gateway ran %d calls, and 4 were left", ran)
		}
	}
	w.store.feedStopped.Store(false)
	w.awaitUse(9)
}

func TestProcessorTimeCountsWithNoTotals(t *testing.T) {
	w := start(t, refserver.Config{})
	w.store.feedStopped.Store(true)
	busy := "import time\ndef run(n: int):\n    end = time.process_time() + 0.1\n" +
		"    while n == 2 and time.process_time() < end: pass\n    return 2 * n\n"
	qilbeetest.Ship(t, w.acme, "f", busy, rig.Three)
	w.limit(contracts.LimitsRequest{CPUMS: new(int64(50))})
	rig.Must(w.call(w.acme, "a", "f"))
	w.ExpectRefusal(contracts.QuotaExceeded)(w.call(w.acme, "b", "f"))
}

func TestNewWorkIsRefusedAndOpenWorkIsNot(t *testing.T) {
	w, ctx := start(t, refserver.Config{}), t.Context()
	qilbeetest.Ship(t, w.acme, "f", rig.Double, rig.Two)
	rig.Must(w.acme.Call(ctx, "a", contracts.CallRequest{Tool: "f", Input: []byte(`{"n": 5}`)}))
	candidate := rig.Must(w.acme.Push(ctx, "g", contracts.PushRequest{Source: rig.Double}))
	rig.Must(
		w.acme.SetPolicy(ctx, "g", contracts.PolicySpec{Rule: contracts.RulePaired, Evaluator: candidate.PushedBy}),
	)
	compare := contracts.EvaluationRequest{Tool: "g", Comparison: &contracts.Comparison{
		Candidate: candidate.Digest, Permissions: candidate.Profile, ExecutorImage: candidate.Runtime.Digest,
		Tasks: []string{"task"}, Environment: "test", Harness: "test",
	}}
	rig.Must(w.acme.Evaluate(ctx, "open", compare))
	rig.Must(w.acme.Push(ctx, "f", contracts.PushRequest{Source: rig.Square}))
	cases := rig.Proposal("", rig.Three).Cases

	w.limit(storedBytes(0))
	refused := w.ExpectRefusal(contracts.QuotaExceeded)
	refused(w.acme.Evaluate(ctx, "new", contracts.EvaluationRequest{Tool: "f"}))
	refused(w.acme.AddCase(ctx, "f", contracts.AddCaseRequest{From: "a"}))
	refused(w.acme.CreateHoldout(ctx, cases))
	refused(w.acme.Push(ctx, "p", contracts.PushRequest{Kind: contracts.KindProcedure, Source: "Double it."}))
	rig.Must(w.acme.Evaluate(ctx, "open", compare))
	trial := contracts.OutsideCallRequest{Artifact: candidate.Digest, Input: []byte(`{"n": 3}`)}
	rig.Must(w.acme.CallOutside(ctx, "open", "trial", trial))
}
