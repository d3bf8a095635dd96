package bwrap

import (
	"os"
	"testing"

	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

// TestConfinement checks E1 to E3 with cgroups, where the machine has them, and without.
// Package builtin runs the same checks on jobs that are forked, or started ahead.
func TestConfinement(t *testing.T) {
	for mode, config := range map[string]Config{"best": {}, "fallback": {NoCgroups: true}} {
		isolation, err := New(config)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(isolation.Close)
		t.Logf(
			"%s: user %d, cgroups %v", mode, os.Geteuid(), isolation.Enforcement().Memory == executor.MemoryByCgroups,
		)
		t.Run(mode, func(t *testing.T) { sandboxtest.Run(t, isolation) })
	}
}

func TestOrdinaryUser(t *testing.T) {
	sandboxtest.RepeatWithoutRoot(t, "TestConfinement")
	sandboxtest.RepeatWithoutRoot(t, "TestACommandThatWasStartedAhead")
}
