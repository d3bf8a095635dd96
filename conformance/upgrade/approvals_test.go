package upgrade_test

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// approvals leaves a revision that was declined, one that waits, and a broken tool.
func (s scene) approvals() {
	const one = `{"input": {}, "expected": 1}`
	entry := qilbeetest.Ship(s.t, s.admin, "vetted", "def vetted():\n    return 1\n", one)
	must(s.admin.Decide(s.ctx, s.start("declined", "vetted", "def vetted():\n    return 2 - 1\n", ""), nil))
	must(s.admin.Decline(s.ctx, "declined", "it is no better"))
	must(s.admin.Revoke(s.ctx, "vetted", contracts.RevokeRequest{Artifact: string(entry.Artifact), Reason: "wrong"}))
	must(s.admin.Decide(s.ctx, s.start("waiting", "vetted", "def vetted():\n    return 3 - 2\n", ""), nil))
	must(s.admin.Waiting(s.ctx, "", contracts.PageRequest{}))
}

// wantLists wants the lists to have what a version that kept neither had stored.
func wantLists(t *testing.T, c *client.Client) {
	listed := map[string]bool{}
	for _, e := range must(c.Waiting(t.Context(), "", contracts.PageRequest{})).Items {
		listed[e.ID] = true
	}
	broken := 0
	for _, tool := range must(c.ToolsPage(t.Context(), contracts.PageRequest{})).Items {
		for _, e := range must(client.Collect(c.Evaluations(t.Context(), tool.Name))) {
			if waits := e.Disposition != nil &&
				e.Disposition.State == contracts.DecisionWaiting; waits != listed[e.ID] {
				t.Errorf("decision %s: listed is %t, but it is %+v", e.ID, listed[e.ID], e.Disposition)
			}
		}
		if must(c.Broken(t.Context(), tool.Name)) != nil {
			broken++
		}
	}
	sandboxtest.Eventually(t, "each broken tool is listed", func() bool {
		return len(must(c.BrokenTools(t.Context(), contracts.PageRequest{})).Items) == broken
	})
}
