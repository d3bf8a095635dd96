// Package pins checks the artifacts that a composite pins, at any depth.
package pins

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
)

// Tree walks the artifacts of one scope.
type Tree struct {
	Catalog registry.Catalog
	In      contracts.Namespace
}

// Check returns the check that an artifact pins nothing revoked (R4) or archived. tx, unless nil, guards
// each child's tool, so that it fails if a revocation commits first. Make at most one for a tx.
func (t Tree) Check(ctx context.Context, tx *storage.Tx) release.CheckPins {
	ownerOf := t.owners(ctx, tx)
	return func(tool contracts.Tool, code digest.Digest) error {
		return t.Walk(ctx, tool.Name, code, func(child contracts.Component) error {
			owner, err := ownerOf(child, tool)
			if err != nil {
				return err
			}
			revocation := owner.Revocation(child.Artifact)
			if revocation == nil {
				return checkChild(tool, owner)
			}
			return contracts.ArtifactRevoked.Errorf(
				"artifact %s of %s pins artifact %s of %s, which was revoked: %.200q. "+
					"To use this source, give %[4]s a usable release, and ship each tool above it again, up to %[2]s",
				code.Short(), tool.Name, child.Artifact.Short(), child.Tool, revocation.Reason,
			)
		})
	}
}

// CheckNoneArchived refuses a released tool that pins an archived one, and guards each child's tool.
func (t Tree) CheckNoneArchived(ctx context.Context, tx *storage.Tx, tool contracts.Tool) error {
	ownerOf := t.owners(ctx, tx)
	return t.Walk(ctx, tool.Name, tool.Release.Artifact, func(child contracts.Component) error {
		owner, err := ownerOf(child, tool)
		if err != nil {
			return err
		}
		return checkChild(tool, owner)
	})
}

func checkChild(parent, child contracts.Tool) error {
	return contracts.Wrap(release.CheckNotArchived(child), "a child of "+parent.Name)
}

// owners returns a function that reads a child's tool, and guards it once.
func (t Tree) owners(
	ctx context.Context, tx *storage.Tx,
) func(contracts.Component, contracts.Tool) (contracts.Tool, error) {
	guarded := map[string]contracts.Tool{}
	return func(child contracts.Component, parent contracts.Tool) (contracts.Tool, error) {
		// A child may pin an earlier revision of its parent, which this very change may be revoking.
		if child.Tool == parent.Name {
			return parent, nil
		}
		if owner, known := guarded[child.Tool]; known {
			return owner, nil
		}
		row, err := t.Catalog.Tool(ctx, t.In, child.Tool)
		if err != nil {
			return row.Value, err
		}
		if tx != nil {
			row.Guard(tx)
		}
		guarded[child.Tool] = row.Value
		return row.Value, nil
	}
}

// SkipBroken makes a search of a tool's history skip an artifact whose pins are revoked, archived or damaged.
func SkipBroken(check release.CheckPins) release.Usable {
	return func(tool contracts.Tool, code digest.Digest) (bool, error) {
		err := check(tool, code)
		if contracts.IsAny(err, contracts.ArtifactRevoked, contracts.ToolArchived) || storage.IsDamage(err) {
			return false, nil
		}
		return err == nil, err
	}
}

// Walk visits each artifact below one, at any depth, and stops at the first error.
func (t Tree) Walk(ctx context.Context, tool string, code digest.Digest, visit func(contracts.Component) error) error {
	seen := map[digest.Digest]bool{}
	for waiting := []contracts.Component{{Tool: tool, Artifact: code}}; len(waiting) > 0; waiting = waiting[1:] {
		parent, err := t.Catalog.Artifact(ctx, t.In, waiting[0].Tool, string(waiting[0].Artifact))
		if err != nil {
			return err
		}
		for _, child := range parent.Components {
			if seen[child.Artifact] {
				continue
			}
			if err := visit(child); err != nil {
				return err
			}
			seen[child.Artifact] = true
			waiting = append(waiting, child)
		}
	}
	return nil
}

// Runnable reports whether an artifact and all below it are undamaged, usable, and still have their grants.
func (t Tree) Runnable(ctx context.Context, tool string, code digest.Digest) (bool, error) {
	runnable, err := t.All(ctx, tool, code, func(owner contracts.Tool, a contracts.Artifact) (bool, error) {
		usable := release.CheckUsable(owner, a.Digest) == nil
		return usable && permission.Check(owner, permission.ToRun(a.Manifest)) == nil, nil
	})
	if storage.IsDamage(err) {
		return false, nil
	}
	return runnable, err
}

// All reports whether something holds of an artifact and of each one below it.
func (t Tree) All(
	ctx context.Context, tool string, code digest.Digest, holds func(contracts.Tool, contracts.Artifact) (bool, error),
) (bool, error) {
	seen := map[digest.Digest]bool{}
	for waiting := []contracts.Component{{Tool: tool, Artifact: code}}; len(waiting) > 0; waiting = waiting[1:] {
		next := waiting[0]
		if seen[next.Artifact] {
			continue
		}
		seen[next.Artifact] = true
		owner, found, err := t.Catalog.Revision(ctx, t.In, next.Tool, string(next.Artifact))
		if err != nil {
			return false, err
		}
		if held, err := holds(owner.Value, found); err != nil || !held {
			return false, err
		}
		waiting = append(waiting, found.Components...)
	}
	return true, nil
}
