package toolstore

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/release"
)

// Pin finds the current release of each tool that a revision of parent calls.
func (c Catalog) Pin(
	ctx context.Context, in contracts.Namespace, parent string, names []string,
) ([]artifact.Child, error) {
	if len(names) > contracts.MaxChildren {
		return nil, contracts.LimitExceeded.Errorf(
			"%s declares %d children, over the limit of %d", parent, len(names), contracts.MaxChildren,
		)
	}
	children := make([]artifact.Child, len(names))
	for i, name := range names {
		tool, err := c.ToolOrNew(ctx, in, name)
		switch {
		case err != nil:
			return nil, contracts.Wrap(err, "a child of "+parent)
		case name == parent:
			return nil, contracts.InvalidSource.Errorf(
				"%s cannot be its own child: take it out of calls, and recurse in the source", parent,
			)
		case tool.Value.Archived != nil:
			return nil, contracts.Wrap(release.CheckNotArchived(tool.Value), "a child of "+parent)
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
