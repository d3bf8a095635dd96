package e2e_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

func TestDoctorClaimsNoLimitsForAnExecutorThatItHasNotAsked(t *testing.T) {
	t.Parallel()
	report, err := bin.Qilbeed(t.Context(), "doctor")
	if err != nil || !strings.Contains(report, "ok    sandbox") || strings.Contains(report, "cgroup") {
		t.Errorf("doctor gave %v, and:\n%s", err, report)
	}
	if _, err := exec.LookPath("runsc"); err == nil && !strings.Contains(report, "under gvisor") {
		t.Errorf("doctor did not check gVisor:\n%s", report)
	}
}

func TestDoctorGoesOnWithoutTheNodeThatItWasGiven(t *testing.T) {
	t.Parallel()
	report, err := bin.Qilbeed(t.Context(), "doctor", "--node", "/nonexistent", "--runsc", "none")
	report += fmt.Sprint(err)
	if err == nil || !strings.Contains(report, "ok    sandbox: cpython") || !strings.Contains(report, "/nonexistent") {
		t.Errorf("doctor gave:\n%s", report)
	}
}
