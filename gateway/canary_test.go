package gateway_test

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestTheReleaseTakesACallThatItsCanaryHasNoRoomFor(t *testing.T) {
	t.Parallel()
	r, _ := bucketRig(t, newDatabase(t), quota.Limits{StoredBytes: 10})
	const head = "from pathlib import Path\ndef run(n: int) -> Path | None:\n"
	const writing = head + "    if n:\n        Path('out').write_text('over the quota')\n        return Path('out')\n"
	qilbeetest.Ship(t, r.Client, "f", head+"    return None\n", `{"input": {"n": 0}, "succeeds": true}`)
	proposal := contracts.EvaluationRequest{Tool: "f", Push: &contracts.PushRequest{Source: writing}}
	decided := must(r.Client.Decide(t.Context(), must(r.Client.Evaluate(t.Context(), "e", proposal)), nil))
	request := contracts.CanaryRequest{PublishRequest: contracts.PublishRequest{Decision: decided.ID}, Percent: 50}
	must(r.Client.StartCanary(t.Context(), "f", "c", request))

	call := func() contracts.Receipt {
		return r.call(client.NewID(), contracts.CallRequest{Tool: "f", Input: []byte(`{"n": 1}`)})
	}
	sandboxtest.Eventually(t, "the canary fills the quota", func() bool { return call().Canary != "" })
	for range 16 {
		if receipt := call(); receipt.Canary != "" || receipt.State != contracts.StateSucceeded {
			t.Fatalf("the receipt is %+v", receipt)
		}
	}
}
