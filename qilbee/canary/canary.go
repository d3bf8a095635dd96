// Package canary has the rules of a canary (R8): when one may start, which calls count, when
// it has failed too often, and why it ended. It is pure.
package canary

import (
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/release"
)

// CheckPercent refuses a share that a canary cannot have.
func CheckPercent(percent int) error {
	if percent < 1 || percent > contracts.MaxCanaryPercent {
		return contracts.InvalidRequest.Errorf(
			"a canary serves from 1 to %d percent of calls, not %d", contracts.MaxCanaryPercent, percent,
		)
	}
	return nil
}

// CheckStart refuses a tool that has no usable release to compare a canary with, or has a canary already.
func CheckStart(tool contracts.Tool) error {
	if _, err := release.Callable(tool, 0, ""); err != nil {
		return contracts.Wrap(err, "a canary runs beside a usable release")
	}
	if running := tool.Canary; running != nil {
		return contracts.ReleaseMismatch.Errorf(
			"%s has a canary already, at %d%%. End it first: qilbee canary stop %[1]s, or qilbee canary promote %[1]s",
			tool.Name, running.Percent,
		)
	}
	return nil
}

// WhyEnded says which change, of those that package release makes, took a tool's canary away.
func WhyEnded(before, after contracts.Tool) (_ contracts.CanaryCause, reason string) {
	entry := after.Release
	switch {
	case len(after.Revoked) > len(before.Revoked):
		revoked := after.Revoked[len(before.Revoked)].Artifact
		return contracts.CanaryRevoked, fmt.Sprintf("artifact %s of %s was revoked", revoked.Short(), after.Name)
	case after.Archived != nil:
		return contracts.CanaryArchived, after.Name + " was archived"
	case entry.Restores > 0:
		return contracts.CanaryRolledBack, fmt.Sprintf("release %d rolled %s back", entry.Number, after.Name)
	case entry.MovedFrom > 0:
		return contracts.CanaryMoved, fmt.Sprintf("release %d moved %s to another profile", entry.Number, after.Name)
	case entry.Artifact == before.Canary.Artifact:
		return contracts.CanaryPromoted, fmt.Sprintf("it became release %d", entry.Number)
	}
	return contracts.CanaryReleased, fmt.Sprintf("another decision became release %d", entry.Number)
}

// Count adds a live call of a canary's tool to the arm that served it, unless it is from before the canary.
// The call must be one that could have gone either way.
func Count(status *contracts.CanaryStatus, call contracts.CallSummary) {
	switch {
	case call.Canary == status.ID:
		add(&status.Calls.Canary, call)
	case call.Canary == "" && *call.Release == status.Release && !call.SettledAt.Before(status.StartedAt):
		add(&status.Calls.Release, call)
	}
}

func add(arm *contracts.ArmCounts, call contracts.CallSummary) {
	switch {
	case call.State == contracts.StateSucceeded:
		arm.Succeeded++
	case call.State != contracts.StateFailed, call.Code.Outside(), call.Code == contracts.FailChildUnfinished:
		arm.Other++
	case call.Code == contracts.FailInvalidInput:
		arm.Refused++
	default:
		arm.Failed++
	}
}
