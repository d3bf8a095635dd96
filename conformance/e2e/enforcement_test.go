package e2e_test

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
)

func TestDoctorReportsAnExecutorsLimits(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, bin, "")
	server := c.Serve()
	c.AddExecutor("one", []*cluster.Server{server})
	c.Qilbee(server, "", "profile", "create", "standard", "--default")
	const want = "ok    executor one and its sandbox, with memory limited by "
	if report := must(c.Qilbeed("doctor", "--config", c.ConfigFile)); !strings.Contains(report, want) {
		t.Errorf("want %q in:\n%s", want, report)
	}
}
