package cli_test

import (
	"testing"

	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestUsageByMonth(t *testing.T) {
	r := startRig(t, qilbeetest.Options{})
	write(t, "add.py", "def add(a: int, b: int) -> int:\n    return a + b\n")
	exits(t, 0, "push add.py")
	sandboxtest.Eventually(t, "the source is counted", func() bool {
		u, err := r.Client.MonthlyUsage(t.Context(), "operator", "")
		return err == nil && len(u.Scopes) == 1 && *u.Scopes[0].StoredBytes > 0
	})
	exits(t, 0, "usage --tenant operator").says("STORED BYTES", "default", "(total)")
	exits(t, 0, "usage --all-tenants --csv").says("tenant,scope,month,", "operator,(total),")
	exits(t, 0, "usage --month 2020-01 --json").says(`"month":"2020-01"`, `"stored_bytes":null`)
}
