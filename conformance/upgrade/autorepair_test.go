package upgrade_test

import (
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// autoRepair leaves a repair that the platform started, and that was cancelled.
func (s scene) autoRepair() {
	qilbeetest.Ship(
		s.t,
		s.admin,
		"pick",
		"def pick(n: int):\n    return [7][n]\n",
		`{"input": {"n": 0}, "expected": 7}`,
	)
	must(s.admin.SetPolicy(
		s.ctx, "pick", contracts.PolicySpec{Rule: contracts.RuleSuite, AutoRepair: &contracts.RepairBudget{}},
	))
	for n := 1; n <= 3; n++ {
		s.call(fmt.Sprint("pick-", n), "pick", fmt.Sprintf(`{"n": %d}`, n))
	}
	var started []contracts.Development
	sandboxtest.Eventually(s.t, "a repair has started", func() bool {
		started = must(client.Collect(s.admin.Developments(s.ctx, "pick")))
		return len(started) > 0
	})
	must(s.admin.CancelDevelopment(s.ctx, started[0].ID))
}
