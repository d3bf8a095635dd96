// Package executortest checks an implementation of executor.Executor against the contract of that interface.
// Run does so in a Go test, and qilbee-conformance runs the same Checks by URL. Package sandboxtest checks an isolation.
package executortest

import (
	"context"
	"slices"
	"testing"

	"github.com/qilbee-tools/platform/executor"
)

// Subject is an executor to check, and sources in its language.
type Subject struct {
	// Open starts the executor on the state in dir, which is empty at first. stop stops it cleanly.
	Open func(t *testing.T, dir string) (e executor.Executor, stop func())

	// These are as in Sources.
	Echo, Random, Fail, Hang, Invalid, Reverse, Chatter, Variable string
}

// Run runs every check. It skips that of a feature which the executor does not report, or whose source is left out.
func Run(t *testing.T, subject Subject) {
	for _, check := range checks {
		coveredByAnother := slices.ContainsFunc(checks, func(c Check) bool { return c.Name == check.Name+afterRestart })
		if coveredByAnother || check.needs == stranger {
			continue
		}
		t.Run(check.Name, func(t *testing.T) {
			t.Parallel()
			finding := check.Run(t.Context(), subject.open(t))
			for _, fault := range finding.Faults {
				t.Error(fault)
			}
			switch {
			case finding.Obstacle != nil:
				t.Error(finding.Obstacle)
			case finding.Skipped != "":
				t.Skip(finding.Skipped)
			}
		})
	}
}

func (s Subject) open(t *testing.T) Target {
	dir := t.TempDir()
	e, stop := s.Open(t, dir)
	t.Cleanup(func() { stop() })
	restart := func(context.Context) (executor.Executor, error) {
		stop()
		e, stop = s.Open(t, dir)
		return e, nil
	}
	return Target{
		Executor: e,
		Sources:  Sources{s.Echo, s.Random, s.Fail, s.Hang, s.Invalid, s.Reverse, s.Chatter, s.Variable},
		Restart:  restart,
		Wipe: func(ctx context.Context) (executor.Executor, error) {
			dir = t.TempDir()
			return restart(ctx)
		},
	}
}
