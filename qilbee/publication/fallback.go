package publication

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/storage"
)

// stageFallback stages a revocation, the release that it may lead to, and one audit entry for both.
func (s *Service) stageFallback(ctx context.Context, tx *storage.Tx, permit access.Permit, tool storage.Row[contracts.Tool], revocation contracts.Revocation, detail map[string]string) (contracts.Tool, error) {
	intact := func(code digest.Digest) (bool, error) { return s.catalog.Intact(ctx, permit.In, tool.Value.Name, code) }
	next, err := release.FallBack(tool.Value, revocation, s.history(ctx, permit.In, tool.Value.Name), intact, tx.Now)
	if err != nil {
		return next, err
	}
	detail["revoked"], detail["reason"] = string(revocation.Artifact), revocation.Reason
	if release.Number(next) == release.Number(tool.Value) {
		return next, s.stageTool(ctx, tx, permit, tool, next, detail)
	}
	// A review that rejects is the job itself, and sets its own next turn.
	if err := s.stageRelease(ctx, tx, permit, tool, next, detail); err != nil || revocation.Cause == contracts.CauseReview {
		return next, err
	}
	return next, s.restartReviews(ctx, tx, permit.In, next.Name, false)
}
