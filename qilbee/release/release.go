// Package release is the state machine of a tool's releases. It is pure: each
// function takes the tool's one record and returns the next, or a refusal.
// Storing that record under a version guard is what makes one of two racing
// changes win (R3). Each change that ends a canary takes it out of that record (R8).
package release

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// NewTool returns a tool with no releases, under the default policy.
func NewTool(name string) contracts.Tool {
	return contracts.Tool{Name: name, Policy: contracts.Policy{Rule: contracts.RuleSuite}}
}

// Number is the number of the current release, or 0.
func Number(tool contracts.Tool) int {
	if tool.Release == nil {
		return 0
	}
	return tool.Release.Number
}

// CheckUsable refuses an artifact that was revoked (R4), and any of an archived tool.
func CheckUsable(tool contracts.Tool, artifact digest.Digest) error {
	if err := CheckNotArchived(tool); err != nil {
		return err
	}
	if revocation := tool.Revocation(artifact); revocation != nil {
		return contracts.ArtifactRevoked.Errorf(
			"artifact %s of %s was revoked: %.200q", artifact.Short(), tool.Name, revocation.Reason,
		)
	}
	return nil
}

// CheckPins refuses, as contracts.ArtifactRevoked, an artifact of a tool that pins a revoked one at any depth (R4).
// It refuses one that pins an archived tool as contracts.ToolArchived.
type CheckPins func(tool contracts.Tool, artifact digest.Digest) error

// Baseline is the current release's artifact. It is empty, "no tool", before the
// first release and while the current one is revoked (R2).
func Baseline(tool contracts.Tool) digest.Digest {
	if tool.Release == nil || tool.Revocation(tool.Release.Artifact) != nil {
		return ""
	}
	return tool.Release.Artifact
}

// Supersedes reports whether publishing work that started from base would undo the current release, whose
// artifact and its counterparts are current. While that is revoked, work starts from nothing: an empty base.
func Supersedes(tool contracts.Tool, current []digest.Digest, base digest.Digest) bool {
	if base == "" {
		return Baseline(tool) != ""
	}
	return tool.Release != nil && !slices.Contains(current, base)
}

// Callable returns the release that a call gets. A zero expectation is none.
func Callable(tool contracts.Tool, expectedRelease int, expectedArtifact digest.Digest) (contracts.Release, error) {
	current, err := expect(tool, expectedRelease)
	if err != nil {
		return current, err
	}
	if expectedArtifact != "" && expectedArtifact != current.Artifact {
		return current, contracts.ReleaseMismatch.Errorf(
			"the current artifact of %s is %s, not the expected one", tool.Name, current.Artifact,
		)
	}
	if revocation := tool.Revocation(current.Artifact); revocation != nil && revocation.Cause != "" {
		return current, contracts.ArtifactRevoked.Errorf(
			"a %s revoked artifact %s of %s: %.200q. There is no earlier release to fall back to: ship a new revision",
			revocation.Cause, current.Artifact.Short(), tool.Name, revocation.Reason,
		)
	}
	return current, CheckUsable(tool, current.Artifact)
}

// Publish releases the candidate of an accepted evaluation, and makes its suite
// the tool's (R3, R5). While that release is current, a repeat changes nothing.
// A move's release leaves the tool's cases and its error budget as they are.
func Publish(
	tool contracts.Tool, e contracts.Evaluation, history History, by string, now time.Time,
) (contracts.Tool, error) {
	if e.Tool != tool.Name {
		return tool, contracts.ReferenceMismatch.Errorf("decision %s is about %s, not %s", e.ID, e.Tool, tool.Name)
	}
	if err := CheckNotArchived(tool); err != nil {
		return tool, err
	}
	// Whoever repeats a publish after a lost reply must not be told that it failed.
	if next := e.BaselineRelease + 1; next <= Number(tool) {
		switch followed, err := history(next); {
		case err != nil:
			return tool, err
		case followed.Decision != e.ID:
		case next == Number(tool) && Baseline(tool) != "":
			return tool, nil
		default:
			const replaced = "decision %s became release %d of %s, which has since been replaced or revoked"
			return tool, contracts.AlreadyPublished.Errorf(replaced, e.ID, next, tool.Name)
		}
	}
	if err := cmp.Or(CheckUsable(tool, e.Candidate), checkAccepted(e)); err != nil {
		return tool, err
	}
	if err := checkNotStale(tool, e); err != nil {
		return tool, err
	}
	replaced := tool.Release
	tool.Canary = nil
	tool.Release = &contracts.Release{
		Tool: tool.Name, Number: Number(tool) + 1, Artifact: e.Candidate, Decision: e.ID,
		ReleasedBy: by, ReleasedAt: now,
	}
	if e.Move.Decision != "" {
		tool.Release.MovedFrom = source(*replaced)
		if tool.Latest == replaced.Artifact {
			tool.Latest = e.Candidate
		}
		return tool, nil
	}
	tool.Published = tool.Release.Number
	tool.Suite, tool.HiddenSuite, tool.Cases = e.Suite, e.HiddenSuite, e.Cases
	return tool, nil
}

func checkAccepted(e contracts.Evaluation) error {
	if e.Decision == nil {
		return contracts.DecisionNotAccepted.Errorf("evaluation %s is still running", e.ID)
	}
	if e.Decision.Verdict != contracts.VerdictAccepted {
		const refused = "decision %s is %s, and only an accepted one can be published"
		return contracts.DecisionNotAccepted.Errorf(refused, e.Decision.ID, e.Decision.Verdict)
	}
	return nil
}

// CheckIsTool keeps a procedure, which only the learning runtime judges, from being taken for a tool.
func CheckIsTool(artifact contracts.Artifact) error {
	if artifact.Kind != contracts.KindTool {
		return contracts.InvalidRequest.Errorf(
			"%s is a %s, and only a tool can be evaluated, published, archived or signalled", artifact.Tool,
			artifact.Kind,
		)
	}
	return nil
}

// History returns an earlier release of the tool by its number.
type History func(number int) (contracts.Release, error)

// Rollback is RollbackTo the RollbackTarget, for a caller that knows nothing of the tool's children.
func Rollback(
	tool contracts.Tool, request contracts.RollbackRequest, history History, by string, now time.Time,
) (contracts.Tool, error) {
	target, err := RollbackTarget(tool, request, history, func(contracts.Tool, digest.Digest) error { return nil })
	if err != nil {
		return tool, err
	}
	return RollbackTo(tool, target, by, now), nil
}

// RollbackTo appends a release that points at an earlier one's artifact and decision. The tool keeps its cases (R4, R5).
func RollbackTo(tool contracts.Tool, target contracts.Release, by string, now time.Time) contracts.Tool {
	tool.Canary = nil
	tool.Release = &contracts.Release{
		Tool: tool.Name, Number: Number(tool) + 1, Artifact: target.Artifact, Decision: target.Decision,
		Restores: origin(target), MovedFrom: target.MovedFrom, ReleasedBy: by, ReleasedAt: now,
	}
	return tool
}

// RollbackTarget finds the release that a rollback returns to, which is neither revoked nor pins what is (R4).
func RollbackTarget(
	tool contracts.Tool, request contracts.RollbackRequest, history History, pins CheckPins,
) (contracts.Release, error) {
	current, err := expect(tool, request.ExpectedRelease)
	switch {
	case err != nil:
		return current, err
	case request.To == 0:
		return predecessor(tool, history, pins)
	case request.To < 0 || request.To >= current.Number:
		return current, contracts.NoRollbackTarget.Errorf(
			"%s is at release %d, so release %d is not an earlier one", tool.Name, current.Number, request.To,
		)
	}
	target, err := history(request.To)
	if err != nil {
		return target, err
	}
	if err := CheckUsable(tool, target.Artifact); err != nil {
		return target, err
	}
	return target, pins(tool, target.Artifact)
}

// Redirect makes the release that RollbackTo has just appended point at its
// artifact's counterpart, which the accepted evaluation of a move names.
func Redirect(tool contracts.Tool, move contracts.Evaluation) (contracts.Tool, error) {
	entry := *tool.Release
	if move.Move.Decision == "" || move.Baseline != entry.Artifact || move.Decision == nil ||
		move.Decision.Verdict != contracts.VerdictAccepted {
		return tool, contracts.DecisionStale.Errorf(
			"decision %s did not move the artifact that %s would return to: roll back again", move.ID, tool.Name,
		)
	}
	entry.Artifact, entry.Decision, entry.MovedFrom = move.Candidate, move.ID, source(entry)
	tool.Release = &entry
	return tool, CheckUsable(tool, entry.Artifact)
}

// predecessor finds the release that the current revision replaced. It follows
// rollbacks and moves to their sources, so that rolling back twice goes further
// back instead of returning to the revision that was just withdrawn.
// It skips a revision that is revoked, or pins one that is.
func predecessor(tool contracts.Tool, history History, pins CheckPins) (contracts.Release, error) {
	published, err := history(source(*tool.Release))
	if err != nil {
		return published, err
	}
	var revokedPin error
	for release := published; source(release) > 1; {
		if release, err = history(source(release) - 1); err != nil {
			return release, err
		}
		same := release.Artifact == tool.Release.Artifact || release.Artifact == published.Artifact
		if same || CheckUsable(tool, release.Artifact) != nil {
			continue
		}
		if err = pins(tool, release.Artifact); !errors.Is(err, contracts.ArtifactRevoked) {
			return release, err
		}
		revokedPin = cmp.Or(revokedPin, err)
	}
	none := tool.Name + " has no usable revision older than its current one"
	if revokedPin != nil {
		return contracts.Release{}, contracts.Wrap(revokedPin, none)
	}
	return contracts.Release{}, contracts.NoRollbackTarget.Errorf("%s", none)
}

func origin(release contracts.Release) int { return cmp.Or(release.Restores, release.Number) }

// source is the release that published a revision, under whichever profile.
func source(release contracts.Release) int { return cmp.Or(release.MovedFrom, origin(release)) }

// Revoke withdraws an artifact for good. A repeat keeps the first reason.
func Revoke(tool contracts.Tool, artifact digest.Digest, reason, by string, now time.Time) (contracts.Tool, error) {
	if err := contracts.CheckReason(reason); err != nil {
		return tool, err
	}
	if tool.Revocation(artifact) == nil {
		revocation := contracts.Revocation{Artifact: artifact, Reason: reason, RevokedBy: by, RevokedAt: now}
		tool.Revoked, tool.Canary = append(slices.Clip(tool.Revoked), revocation), nil
	}
	return tool, nil
}

// SetPolicy gives a tool a policy of its own, which makes every unpublished decision stale.
func SetPolicy(tool contracts.Tool, policy contracts.Policy) contracts.Tool {
	policy.Revision, policy.Inherited = tool.Policy.Revision+1, false
	tool.Policy, tool.Canary = policy, nil
	return tool
}

// HasOwnPolicy reports whether a tool's policy was set for it, so that its scope's does not apply.
func HasOwnPolicy(tool contracts.Tool) bool {
	return tool.Policy.Revision > 0 && !tool.Policy.Inherited
}

func expect(tool contracts.Tool, number int) (contracts.Release, error) {
	switch {
	case tool.Archived != nil:
		return contracts.Release{}, CheckNotArchived(tool)
	case tool.Release == nil:
		return contracts.Release{}, contracts.NotReleased.Errorf("%s has no release yet", tool.Name)
	case number != 0 && number != tool.Release.Number:
		return *tool.Release, contracts.ReleaseMismatch.Errorf(
			"%s is at release %d, not the expected %d", tool.Name, tool.Release.Number, number,
		)
	}
	return *tool.Release, nil
}
