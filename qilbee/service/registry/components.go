package registry

import (
	"cmp"
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/storage"
)

// pin finds the current release of each tool that a revision of parent calls.
func (c Catalog) pin(
	ctx context.Context, in contracts.Namespace, parent string, names []string,
) ([]artifact.Child, error) {
	if len(names) > contracts.MaxChildren {
		return nil, contracts.LimitExceeded.Errorf(
			"%s declares %d children, over the limit of %d", parent, len(names), contracts.MaxChildren,
		)
	}
	children := make([]artifact.Child, len(names))
	for i, name := range names {
		tool, err := c.toolOrNew(ctx, in, name)
		switch {
		case err != nil:
			return nil, contracts.Wrap(err, "a child of "+parent)
		case name == parent:
			return nil, contracts.InvalidSource.Errorf(
				"%s cannot be its own child: take it out of calls, and recurse in the source", parent,
			)
		case tool.Value.Release == nil:
			return nil, contracts.NotReleased.Errorf(
				"%s calls %s, which has no release in this scope: ship that first, or correct the name", parent, name,
			)
		}
		current := *tool.Value.Release
		if revocation := tool.Value.Revocation(current.Artifact); revocation != nil {
			return nil, contracts.ArtifactRevoked.Errorf("a child of %s: artifact %s of %s was revoked: %.200q. "+
				"Give %[3]s a usable release first, by shipping a new revision or rolling back to one, then ship %[1]s again",
				parent, current.Artifact.Short(), name, revocation.Reason)
		}
		pinned, err := c.Artifact(ctx, in, name, string(current.Artifact))
		if err != nil {
			return nil, contracts.Wrap(err, "a child of "+parent)
		}
		children[i] = artifact.Child{Release: current, Tree: pinned.Tree}
	}
	return children, nil
}

// Whole reports whether an artifact and all below it are undamaged, unrevoked, and still have their grants.
func (c Catalog) Whole(ctx context.Context, in contracts.Namespace, tool string, code digest.Digest) (bool, error) {
	whole, err := c.throughout(ctx, in, tool, code, func(owner contracts.Tool, a contracts.Artifact) bool {
		return owner.Revocation(a.Digest) == nil && permission.Check(owner, permission.ToRun(a.Manifest)) == nil
	})
	if storage.IsDamage(err) {
		return false, nil
	}
	return whole, err
}

func (c Catalog) throughout(
	ctx context.Context, in contracts.Namespace, tool string, code digest.Digest,
	holds func(contracts.Tool, contracts.Artifact) bool,
) (bool, error) {
	seen := map[digest.Digest]bool{}
	for waiting := []contracts.Component{{Tool: tool, Artifact: code}}; len(waiting) > 0; waiting = waiting[1:] {
		if next := waiting[0]; !seen[next.Artifact] {
			seen[next.Artifact] = true
			owner, errOwner := c.Tool(ctx, in, next.Tool)
			found, errFound := c.Artifact(ctx, in, next.Tool, string(next.Artifact))
			if err := cmp.Or(errOwner, errFound); err != nil || !holds(owner.Value, found) {
				return false, err
			}
			waiting = append(waiting, found.Components...)
		}
	}
	return true, nil
}
