package release

import (
	"context"
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/canary"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/storage"
)

// stageCanaryEnds ends the canaries that a change to a tool ends (R8): its own, and those that rest on what it withdraws.
func (s *Service) stageCanaryEnds(ctx context.Context, c Change, next contracts.Tool) error {
	before := c.Tool.Value
	if before.Canary != nil && next.Canary == nil {
		cause, reason := canary.WhyEnded(before, next)
		if err := s.catalog.NoteCanaryEnd(ctx, c.Tx, c.Permit, before, cause, reason); err != nil {
			return err
		}
	}
	cause := contracts.CanaryRevoked
	switch {
	case len(next.Revoked) > len(before.Revoked):
	case next.Archived != nil && before.Archived == nil:
		cause = contracts.CanaryArchived
	default:
		return nil
	}
	return s.catalog.EndCanaries(ctx, c.Tx, c.Permit, cause, func(parent contracts.Tool) (string, error) {
		if parent.Name == next.Name {
			return "", nil
		}
		pinned, err := s.pinsUnusable(ctx, c.Permit.In, parent, next)
		if err != nil || !pinned {
			return "", err
		}
		return fmt.Sprintf("a revision of %s that it or its release pins was %s", next.Name, cause), nil
	})
}

// pinsUnusable reports whether a tool's canary or release pins a revision of child that can no longer run.
// The release counts, since beside one that always fails, no canary would ever look worse.
func (s *Service) pinsUnusable(
	ctx context.Context, in contracts.Namespace, parent, child contracts.Tool,
) (found bool, err error) {
	for _, code := range []digest.Digest{parent.Canary.Artifact, parent.Release.Artifact} {
		err := s.tree(in).Walk(ctx, parent.Name, code, func(pin contracts.Component) error {
			found = found || (pin.Tool == child.Name && release.CheckUsable(child, pin.Artifact) != nil)
			return nil
		})
		if err != nil && !storage.IsDamage(err) { // damage must not hold up a revocation
			return false, err
		}
	}
	return found, nil
}
