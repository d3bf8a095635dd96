package release

import (
	"context"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/pins"
	"github.com/qilbee-tools/platform/storage"
)

// Revoke withdraws an artifact for good, and names the released tools that pin it. If the artifact
// is current, calls are refused until a rollback or a new release.
func (s *Service) Revoke(
	ctx context.Context, caller contracts.Principal, scope, name string, request contracts.RevokeRequest,
) (result contracts.RevokeResult, err error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "tool.revoke", contracts.CanPublish)
	if err != nil {
		return result, err
	}
	var revoked digest.Digest
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		tool, target, err := s.catalog.Revision(ctx, permit.In, name, request.Artifact)
		if err != nil {
			return err
		}
		revoked = target.Digest
		revoke := func(before contracts.Tool, code digest.Digest) (contracts.Tool, error) {
			return release.Revoke(before, code, request.Reason, caller.Subject, tx.Now)
		}
		result.Tool, err = s.revokeRevision(ctx, permit.In, tool.Value, revoked, revoke)
		if err != nil || len(result.Revoked) == len(tool.Value.Revoked) {
			return err
		}
		detail := map[string]string{"artifact": string(revoked), "reason": request.Reason}
		return s.stageTool(ctx, Change{tx, permit, tool, detail}, result.Tool)
	})
	if err == nil {
		result.Breaks, err = s.brokenBy(ctx, permit.In, name, revoked)
	}
	return result, err
}

// StageFallback stages a revocation, the release that it may lead to, and one audit entry for both.
func (s *Service) StageFallback(
	ctx context.Context, c Change, revocation contracts.Revocation,
) (contracts.Tool, error) {
	in := c.Permit.In
	usable := pins.SkipBroken(s.tree(in).Check(ctx, c.Tx))
	c.Detail["revoked"], c.Detail["reason"] = string(revocation.Artifact), revocation.Reason
	fallBack := func(before contracts.Tool, code digest.Digest) (contracts.Tool, error) {
		revocation.Artifact = code
		return release.FallBack(before, revocation, s.catalog.History(ctx, in, before.Name), usable, c.Tx.Now)
	}
	next, err := s.revokeRevision(ctx, in, c.Tool.Value, revocation.Artifact, fallBack)
	if err != nil {
		return next, err
	}
	if release.Number(next) == release.Number(c.Tool.Value) {
		return next, s.stageTool(ctx, c, next)
	}
	return next, s.StageRelease(ctx, c, next)
}

// revokeRevision revokes an artifact and its counterparts, so that no move leaves the same code unrevoked (R4).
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

// brokenBy names the tools whose current release pins a revoked artifact or a counterpart of it.
// Call it after the revocation has committed: no such release can be made from then on, so it misses none.
func (s *Service) brokenBy(
	ctx context.Context, in contracts.Namespace, tool string, code digest.Digest,
) ([]string, error) {
	names, err := s.revisionDependents(ctx, in, tool, code)
	if storage.IsDamage(err) {
		const damaged = "a revoked artifact has a damaged record: run qilbeed check"
		s.gate.Log.WarnContext(ctx, damaged, "tool", tool, "error", err)
	} else if err != nil {
		s.gate.Log.WarnContext(ctx, "list the tools that a revocation breaks", "tool", tool, "error", err)
		// Any other refusal would say that nothing changed.
		return nil, contracts.OutcomeUnknown.Retryf(
			"the artifact is revoked, but the tools that pin it could not be listed: repeat the request",
		)
	}
	return names, nil
}

func (s *Service) revisionDependents(
	ctx context.Context, in contracts.Namespace, tool string, code digest.Digest,
) ([]string, error) {
	revision, err := s.catalog.Counterparts(ctx, in, tool, code)
	if err != nil {
		return nil, err
	}
	return s.dependents(ctx, in, func(_ contracts.Tool, child contracts.Component) bool {
		return slices.Contains(revision, child.Artifact)
	})
}

// pinFilter chooses among the artifacts that a tool's release pins.
type pinFilter func(parent contracts.Tool, child contracts.Component) bool

// dependents names the tools of a scope whose current release has a chosen pin, at any depth.
func (s *Service) dependents(
	ctx context.Context, in contracts.Namespace, chosen pinFilter,
) (names []string, err error) {
	const perPage = 100
	for after := (Address{Namespace: in}); ; {
		addresses, err := s.Released(ctx, after.String(), perPage)
		if err != nil || len(addresses) == 0 {
			return names, err
		}
		for _, after = range addresses {
			if after.Namespace != in {
				return names, nil
			}
			found, err := s.releasePins(ctx, after, chosen)
			if err != nil && !storage.IsDamage(err) {
				return nil, err
			}
			if found {
				names = append(names, after.Tool)
			}
		}
	}
}

// releasePins reports whether a tool's current release, unless it is revoked, has a chosen pin.
func (s *Service) releasePins(ctx context.Context, address Address, chosen pinFilter) (found bool, err error) {
	tool, err := s.catalog.Tool(ctx, address.Namespace, address.Tool)
	current := release.Baseline(tool.Value)
	if err != nil || current == "" {
		return false, err
	}
	err = s.tree(address.Namespace).Walk(ctx, address.Tool, current, func(child contracts.Component) error {
		found = found || chosen(tool.Value, child)
		return nil
	})
	return found, err
}
