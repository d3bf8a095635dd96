package release

import (
	"cmp"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// Intact reports whether nothing that an artifact pins has been revoked.
type Intact func(digest.Digest) (bool, error)

// FallBack revokes an artifact on a safety signal or a review. If it is current, the
// tool gains a release of the newest earlier artifact that is unrevoked and intact, if there
// is one. An artifact that was revoked already changes nothing.
func FallBack(tool contracts.Tool, revocation contracts.Revocation, history History, intact Intact, now time.Time) (contracts.Tool, error) {
	next, err := Revoke(tool, revocation.Artifact, revocation.Reason, revocation.RevokedBy, now)
	if err != nil || len(next.Revoked) == len(tool.Revoked) {
		return tool, err
	}
	next.Revoked[len(tool.Revoked)].Cause = revocation.Cause
	if Baseline(tool) != revocation.Artifact {
		return next, nil
	}
	target, err := newestUsable(next, history, intact)
	if err != nil {
		return tool, err
	}
	if target.Number > 0 {
		next.Release = &contracts.Release{
			Tool: tool.Name, Number: Number(tool) + 1, Artifact: target.Artifact, Decision: target.Decision,
			Restores: origin(target), MovedFrom: target.MovedFrom, ReleasedBy: revocation.RevokedBy, ReleasedAt: now,
			Fallback: contracts.Fallback{From: revocation.Artifact, To: target.Number, Cause: revocation.Cause, Reason: revocation.Reason},
		}
	}
	return next, nil
}

// newestUsable returns the newest release that can run, or the zero release.
func newestUsable(tool contracts.Tool, history History, intact Intact) (contracts.Release, error) {
	revoked := make(map[digest.Digest]bool, len(tool.Revoked))
	for _, revocation := range tool.Revoked {
		revoked[revocation.Artifact] = true
	}
	release := *tool.Release
	for {
		if !revoked[release.Artifact] {
			if runs, err := intact(release.Artifact); err != nil || runs {
				return release, err
			}
		}
		// All that an earlier fallback passed over is unusable still, and is not read again.
		before := cmp.Or(release.Fallback.To, release.Number) - 1
		if before == 0 {
			return contracts.Release{}, nil
		}
		var err error
		if release, err = history(before); err != nil {
			return release, err
		}
	}
}
