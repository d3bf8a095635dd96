package upgrade_test

import "github.com/qilbee-tools/platform/contracts"

// replay leaves a replay whose change was accepted.
func (s scene) replay() {
	const two = `{"input": {"n": 2}, "expected": 4}`
	s.publish(s.start("doubled", "replayed", "def run(n): return 2 * n", two))
	s.call("replayed", "replayed", `{"n": 3}`)
	squared := must(s.admin.Decide(s.ctx, s.start("squared", "replayed", "def run(n): return n * n", two), nil))
	must(s.admin.Publish(s.ctx, "replayed", contracts.PublishRequest{Decision: squared.ID, AcceptChanges: true}))
}
