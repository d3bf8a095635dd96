package registry

import (
	"context"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/storage"
)

// checkNotRevokedBeforeMove keeps a move from giving a revoked artifact's file a clean name (R4).
func (r Registry) checkNotRevokedBeforeMove(ctx context.Context, tool contracts.Tool, pushed contracts.Artifact) error {
	if len(tool.Revoked) == 0 || tool.Revocation(pushed.Digest) != nil {
		return nil
	}
	retired, err := r.Profiles.Succession(ctx, nil)
	if err != nil || retired.Empty() {
		return err
	}
	for _, revocation := range tool.Revoked {
		revoked, err := r.Catalog().Artifact(ctx, pushed.Namespace, tool.Name, string(revocation.Artifact))
		same := false
		if err == nil {
			same, err = r.wouldMoveTo(ctx, retired, revoked, pushed)
		}
		// Revoking a damaged artifact and shipping again is how one is replaced.
		if err != nil && !storage.IsDamage(err) {
			return err
		}
		if same {
			return contracts.ArtifactRevoked.Errorf(
				"but for a runtime move, this is artifact %s of %s, which was revoked: %.200q", revoked.Digest.Short(),
				tool.Name, revocation.Reason,
			)
		}
	}
	return nil
}

// wouldMoveTo reports whether one artifact is what moves would have made of another.
func (r Registry) wouldMoveTo(
	ctx context.Context, retired profile.Succession, from, to contracts.Artifact,
) (bool, error) {
	if !artifact.SameRevision(from, to) || len(from.Components) != len(to.Components) {
		return false, nil
	}
	for i, child := range from.Components {
		revision, err := r.Catalog().Counterparts(ctx, from.Namespace, child.Tool, child.Artifact)
		if err != nil || !slices.Contains(revision, to.Components[i].Artifact) {
			return false, err
		}
	}
	successor, err := r.Successor(ctx, retired, from.Tenant, from.Profile)
	return err == nil && successor.Digest == to.Profile, err
}
