package publication

import (
	"context"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/storage"
)

// stageFallback stages a revocation, the release that it may lead to, and one audit entry for both.
func (s *Service) stageFallback(
	ctx context.Context, tx *storage.Tx, permit access.Permit, tool storage.Row[contracts.Tool],
	revocation contracts.Revocation, detail map[string]string,
) (contracts.Tool, error) {
	usable := skipBroken(s.pinCheck(ctx, tx, permit.In))
	detail["revoked"], detail["reason"] = string(revocation.Artifact), revocation.Reason
	next, err := s.revokeRevision(
		ctx,
		permit.In,
		tool.Value,
		revocation.Artifact,
		func(before contracts.Tool, code digest.Digest) (contracts.Tool, error) {
			revocation.Artifact = code
			return release.FallBack(before, revocation, s.history(ctx, permit.In, before.Name), usable, tx.Now)
		},
	)
	if err != nil {
		return next, err
	}
	if release.Number(next) == release.Number(tool.Value) {
		return next, s.stageTool(ctx, tx, permit, tool, next, detail)
	}
	// A review that rejects is the job itself, and sets its own next turn.
	if err := s.stageRelease(ctx, tx, permit, tool, next, detail); err != nil ||
		revocation.Cause == contracts.CauseReview {
		return next, err
	}
	return next, s.restartReviews(ctx, tx, permit.In, next.Name, false)
}

// revokeRevision revokes an artifact and its counterparts, so that no move gives the same code a clean name (R4).
// The current one goes last, when none of them is left to fall back to.
func (s *Service) revokeRevision(
	ctx context.Context, in contracts.Namespace, tool contracts.Tool, code digest.Digest,
	revoke func(contracts.Tool, digest.Digest) (contracts.Tool, error),
) (contracts.Tool, error) {
	all, err := s.catalog.Counterparts(ctx, in, tool.Name, code)
	if at, last := slices.Index(all, release.Baseline(tool)), len(all)-1; at >= 0 {
		all[at], all[last] = all[last], all[at]
	}
	for i := 0; i < len(all) && err == nil; i++ {
		tool, err = revoke(tool, all[i])
	}
	return tool, err
}
