package registry

import (
	"context"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/storage"
)

// Successor returns the profile that now stands for an artifact's, which is that one unless it is retired.
func (r Registry) Successor(
	ctx context.Context, retired profile.Succession, a contracts.Artifact,
) (contracts.Profile, error) {
	spec, err := r.Profiles.Spec(ctx, a.Profile)
	if err != nil {
		return contracts.Profile{}, err
	}
	return retired.Follow(a.Tenant, contracts.Profile{Digest: a.Profile, Spec: spec})
}

// checkNotRevokedBeforeMove refuses a revoked revision that is pushed again on the profile that replaced its own (R4).
func (r Registry) checkNotRevokedBeforeMove(ctx context.Context, tool contracts.Tool, pushed contracts.Artifact) error {
	if len(tool.Revoked) == 0 || tool.Revocation(pushed.Digest) != nil {
		return nil
	}
	retired, err := r.Profiles.Succession(ctx, nil, pushed.Tenant)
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
			const refused = "but for a runtime move, this is artifact %s of %s, which was revoked: %.200q"
			return contracts.ArtifactRevoked.Errorf(refused, revoked.Digest.Short(), tool.Name, revocation.Reason)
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
	successor, err := r.Successor(ctx, retired, from)
	return err == nil && successor.Digest == to.Profile, err
}
