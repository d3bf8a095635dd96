package release

import (
	"cmp"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// Usable reports whether a tool's artifact, which is not revoked itself, can run.
type Usable func(tool contracts.Tool, artifact digest.Digest) (bool, error)

// FallBack revokes an artifact on a safety signal or a review. If it is current, the
// tool gains a release of the newest earlier artifact that is unrevoked and usable, if there
// is one. An artifact that was revoked already changes nothing.
func FallBack(
	tool contracts.Tool, revocation contracts.Revocation, history History, usable Usable, now time.Time,
) (contracts.Tool, error) {
	next, err := Revoke(tool, revocation.Artifact, revocation.Reason, revocation.RevokedBy, now)
	if err != nil || len(next.Revoked) == len(tool.Revoked) {
		return tool, err
	}
	next.Revoked[len(tool.Revoked)].Cause = revocation.Cause
	if Baseline(tool) != revocation.Artifact {
		return next, nil
	}
	target, err := NewestUsable(next, history, usable)
	if err != nil {
		return tool, err
	}
	if target.Number > 0 {
		next = RollbackTo(next, target, revocation.RevokedBy, now)
		next.Release.Fallback = contracts.Fallback{
			From: revocation.Artifact, To: target.Number, Cause: revocation.Cause, Reason: revocation.Reason,
		}
	}
	return next, nil
}

// NewestUsable returns the newest release that can run, or the zero release.
func NewestUsable(tool contracts.Tool, history History, usable Usable) (contracts.Release, error) {
	revoked := make(map[digest.Digest]bool, len(tool.Revoked))
	for _, revocation := range tool.Revoked {
		revoked[revocation.Artifact] = true
	}
	release := *tool.Release
	for {
		if !revoked[release.Artifact] {
			if runs, err := usable(tool, release.Artifact); err != nil || runs {
				return release, err
			}
		}
		// All that an earlier fallback passed over is taken to be unusable still, and is not read again.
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
