package release

import (
	"cmp"

	"github.com/qilbee-tools/platform/contracts"
)

// Sequel is what has happened to an accepted decision that its tool's record does not say. Each part may be zero.
type Sequel struct {
	// Release is the one that it became.
	Release  contracts.Release
	Declined contracts.Disposition
	// CanaryEnd is how its last canary ended.
	CanaryEnd *contracts.CanaryEnd
	// Later is the newest decision that accepted another revision by its proposer, against the same release.
	Later string
}

// NeedsApproval reports whether a decision is for a person to publish or decline. A move publishes its own.
// Only the verdict is looked at (R6).
func NeedsApproval(e contracts.Evaluation) bool {
	return checkAccepted(e) == nil && e.Move.Decision == ""
}

// DispositionOf says what became of an accepted decision. tool.Policy must be the policy in force.
func DispositionOf(tool contracts.Tool, e contracts.Evaluation, s Sequel) contracts.Disposition {
	revocation, stale := tool.Revocation(e.Candidate), checkNotStale(tool, e)
	switch {
	case s.Declined.State != "":
		return s.Declined
	case revocation != nil:
		return contracts.Disposition{
			State: contracts.DecisionRevoked, Release: s.Release.Number,
			By: revocation.RevokedBy, At: revocation.RevokedAt, Reason: revocation.Reason,
		}
	case s.Release.Number > 0:
		return contracts.Disposition{
			State: contracts.DecisionPublished, Release: s.Release.Number,
			By: s.Release.ReleasedBy, At: s.Release.ReleasedAt,
		}
	case tool.Canary != nil && tool.Canary.Decision == e.ID:
		return contracts.Disposition{
			State: contracts.DecisionInCanary, By: tool.Canary.StartedBy, At: tool.Canary.StartedAt,
		}
	case stale != nil:
		return contracts.Disposition{State: contracts.DecisionOutdated, Reason: stale.Error()}
	case tool.Archived != nil:
		return contracts.Disposition{State: contracts.DecisionArchived, By: tool.Archived.By, At: tool.Archived.At}
	case s.CanaryEnd != nil:
		return contracts.Disposition{
			State: contracts.DecisionCanaryEnded, By: s.CanaryEnd.By, At: s.CanaryEnd.At, Reason: s.CanaryEnd.Reason,
		}
	case s.Later != "":
		return contracts.Disposition{State: contracts.DecisionSuperseded, SupersededBy: s.Later}
	}
	return contracts.Disposition{State: contracts.DecisionWaiting}
}

// CheckDeclinable refuses a decision that is not a person's to decline, or on which someone has acted first.
func CheckDeclinable(e contracts.Evaluation) error {
	now := cmp.Or(e.Disposition, new(contracts.Disposition))
	switch {
	case !NeedsApproval(e):
		return contracts.DecisionNotAccepted.Errorf(
			"evaluation %s has not accepted a revision for a person to publish, so there is nothing to decline", e.ID,
		)
	case now.State == contracts.DecisionDeclined:
		return contracts.AlreadyDecided.Errorf("%s has declined decision %s already: %.500q", now.By, e.ID, now.Reason)
	case now.State == contracts.DecisionPublished:
		const published = "%s published decision %s as release %d of %s: to withdraw it, roll back or revoke"
		return contracts.AlreadyPublished.Errorf(published, now.By, e.ID, now.Release, e.Tool)
	case now.Release > 0:
		const revoked = "decision %s became release %d of %s, which has since been revoked"
		return contracts.AlreadyPublished.Errorf(revoked, e.ID, now.Release, e.Tool)
	case now.State == contracts.DecisionInCanary:
		const running = "%s started decision %s as a canary of %s: stop that first"
		return contracts.AlreadyPublished.Errorf(running, now.By, e.ID, e.Tool)
	}
	return nil
}
