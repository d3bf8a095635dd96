package autorepair_test

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/budget"
	"github.com/qilbee-tools/platform/storage"
)

func TestARepairIsCancelledWhenItsRequesterHasNoReplayLeft(t *testing.T) {
	r, ctx := newRig(t, nil), t.Context()
	r.call("good", "private,y")
	tool := must(r.Client.Tool(ctx, "initial"))
	for range contracts.MaxHiddenEvaluations - 1 {
		must(0, storage.Transact(ctx, r.store, func(tx *storage.Tx) error {
			return must(budget.ReadAllowance(ctx, r.store, scope, tool)).SpendOnReplay(tx, tool.Name)
		}))
	}
	agent := r.key("agent", contracts.CanInvoke, contracts.CanDevelop)
	must(agent.Call(ctx, "own", callWith("no comma")))
	must(agent.Develop(ctx, "fix", contracts.DevelopmentRequest{Tool: "initial", From: "own"}))
	r.startWorker(saying(shouts), saying(shouts+"# again\n"))
	d := r.await(1, ended)
	if d.State != contracts.DevelopmentCancelled || !strings.Contains(d.Reason, "policy renew") ||
		len(d.Attempts) != 2 || d.Attempts[0].Failure.Code != contracts.AttemptAnswersChanged {
		t.Errorf("the repair is %+v", d)
	}
	r.expectIntact()
}
