package publication

import (
	"context"
	"errors"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
)

// pinCheck returns the check that an artifact pins nothing revoked (R4). tx, unless nil, guards
// each child's tool, so that it fails if a revocation commits first. Make at most one for a tx.
func (s *Service) pinCheck(ctx context.Context, tx *storage.Tx, in contracts.Namespace) release.CheckPins {
	guarded := map[string]contracts.Tool{}
	ownerOf := func(child contracts.Component, parent contracts.Tool) (contracts.Tool, error) {
		// A child may pin an earlier revision of its parent, which this very change may be revoking.
		if child.Tool == parent.Name {
			return parent, nil
		}
		if owner, known := guarded[child.Tool]; known {
			return owner, nil
		}
		row, err := s.catalog.Tool(ctx, in, child.Tool)
		if err != nil {
			return row.Value, err
		}
		if tx != nil {
			row.Guard(tx)
		}
		guarded[child.Tool] = row.Value
		return row.Value, nil
	}
	return func(tool contracts.Tool, code digest.Digest) error {
		return s.walkPins(ctx, in, tool.Name, code, func(child contracts.Component) error {
			owner, err := ownerOf(child, tool)
			if err != nil {
				return err
			}
			if revocation := owner.Revocation(child.Artifact); revocation != nil {
				return contracts.ArtifactRevoked.Errorf(
					"artifact %s of %s pins artifact %s of %s, which was revoked: %.200q. "+
						"To use this source, give %[4]s a usable release, and ship each tool above it again, up to %[2]s",
					code.Short(),
					tool.Name,
					child.Artifact.Short(),
					child.Tool,
					revocation.Reason,
				)
			}
			return nil
		})
	}
}

// skipBroken makes a search of a tool's history skip an artifact whose pins are revoked or damaged.
func skipBroken(check release.CheckPins) release.Usable {
	return func(tool contracts.Tool, code digest.Digest) (bool, error) {
		err := check(tool, code)
		if errors.Is(err, contracts.ArtifactRevoked) || storage.IsDamage(err) {
			return false, nil
		}
		return err == nil, err
	}
}

// walkPins visits each artifact below one, at any depth, and stops at the first error.
func (s *Service) walkPins(
	ctx context.Context, in contracts.Namespace, tool string, code digest.Digest, visit func(contracts.Component) error,
) error {
	seen := map[digest.Digest]bool{}
	for waiting := []contracts.Component{{Tool: tool, Artifact: code}}; len(waiting) > 0; waiting = waiting[1:] {
		parent, err := s.catalog.Artifact(ctx, in, waiting[0].Tool, string(waiting[0].Artifact))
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

// brokenBy names the tools whose current release pins a revoked artifact or a counterpart of it.
// Call it after the revocation has committed: no such release can be made from then on, so it misses none.
func (s *Service) brokenBy(
	ctx context.Context, in contracts.Namespace, tool string, code digest.Digest,
) ([]string, error) {
	names, err := s.dependents(ctx, in, tool, code)
	if storage.IsDamage(err) {
		s.gate.Log.WarnContext(
			ctx, "a revoked artifact has a damaged record: run qilbeed check", "tool", tool, "error", err,
		)
	} else if err != nil {
		s.gate.Log.WarnContext(ctx, "list the tools that a revocation breaks", "tool", tool, "error", err)
		// Any other refusal would say that nothing changed.
		return nil, contracts.OutcomeUnknown.Retryf(
			"the artifact is revoked, but the tools that pin it could not be listed: repeat the request",
		)
	}
	return names, nil
}

func (s *Service) dependents(
	ctx context.Context, in contracts.Namespace, tool string, code digest.Digest,
) (names []string, err error) {
	const perPage = 100
	revision, err := s.catalog.Counterparts(ctx, in, tool, code)
	if err != nil {
		return nil, err
	}
	for after := (registry.Address{Namespace: in}); ; {
		addresses, err := s.catalog.Released(ctx, after.String(), perPage)
		if err != nil || len(addresses) == 0 {
			return names, err
		}
		for _, after = range addresses {
			if after.Namespace != in {
				return names, nil
			}
			pins, err := s.releasePins(ctx, after, revision)
			if err != nil && !storage.IsDamage(err) {
				return nil, err
			}
			if pins {
				names = append(names, after.Tool)
			}
		}
	}
}

// releasePins reports whether a tool's current release, unless it is revoked, pins any of some artifacts.
func (s *Service) releasePins(
	ctx context.Context, address registry.Address, artifacts []digest.Digest,
) (pins bool, err error) {
	tool, err := s.catalog.Tool(ctx, address.Namespace, address.Tool)
	current := release.Baseline(tool.Value)
	if err != nil || current == "" {
		return false, err
	}
	err = s.walkPins(ctx, address.Namespace, address.Tool, current, func(child contracts.Component) error {
		pins = pins || slices.Contains(artifacts, child.Artifact)
		return nil
	})
	return pins, err
}
