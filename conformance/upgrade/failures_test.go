package upgrade_test

import (
	"time"

	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func (s scene) failureGroups() {
	qilbeetest.Ship(
		s.t,
		s.admin,
		"invert",
		"def invert(n: int):\n    return 1 / n\n",
		`{"input": {"n": 1}, "expected": 1}`,
	)
	s.call("inverts-zero", "invert", `{"n": 0}`)
	for len(must(s.admin.Failures(s.ctx, "invert", 0)).Groups) == 0 {
		time.Sleep(20 * time.Millisecond)
	}
}
