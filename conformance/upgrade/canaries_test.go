package upgrade_test

import (
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// canaries leaves one that has ended, and one that is running.
func (s scene) canaries() {
	qilbeetest.Ship(s.t, s.admin, "tried", "def tried():\n    return 1\n", `{"input": {}, "expected": 1}`)
	e := must(s.admin.Decide(s.ctx, s.start("of-canary", "tried", "def tried():\n    return 2 - 1\n", ""), nil))
	request := contracts.CanaryRequest{PublishRequest: contracts.PublishRequest{Decision: e.ID}, Percent: 10}
	must(s.admin.StartCanary(s.ctx, "tried", "ended", request))
	must(s.admin.StopCanary(s.ctx, "tried", "ended"))
	must(s.admin.StartCanary(s.ctx, "tried", "running", request))
}
