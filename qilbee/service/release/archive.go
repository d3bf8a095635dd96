package release

import (
	"context"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// moveWait is how long an undo waits for the tool to catch up with the runtime moves that it missed.
	moveWait         = 20 * time.Second
	movePollInterval = 100 * time.Millisecond
)

// Archive hides and stops a tool until Unarchive. It refuses while another tool's release pins this one.
func (s *Service) Archive(
	ctx context.Context, caller contracts.Principal, scope, name string,
) (result contracts.ArchiveResult, err error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "tool.archive", contracts.CanPublish)
	if err != nil {
		return result, err
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		tool, err := s.catalog.Tool(ctx, permit.In, name)
		if err != nil {
			return err
		}
		result.Tool = release.Archive(tool.Value, caller.Subject, tx.Now)
		if tool.Value.Archived != nil {
			return nil
		}
		if err := s.checkArchivable(ctx, permit.In, tool.Value); err != nil {
			return err
		}
		return s.stageArchival(ctx, Change{tx, permit, tool, nil}, result.Tool)
	})
	if err != nil {
		return result, err
	}
	// A parent may have been published since the check. None can be from now on, so this misses none.
	if result.Breaks, err = s.parents(ctx, permit.In, name); err != nil {
		s.gate.Log.WarnContext(ctx, "list the tools that pin an archived one", "tool", name, "error", err)
		return result, contracts.OutcomeUnknown.Retryf(
			"%s is archived, but the tools that pin it could not be listed: repeat the request", name,
		)
	}
	return result, nil
}

func (s *Service) checkArchivable(ctx context.Context, in contracts.Namespace, tool contracts.Tool) error {
	if tool.Release == nil {
		return s.checkNotProcedure(ctx, in, tool)
	}
	parents, err := s.parents(ctx, in, tool.Name)
	if err != nil || len(parents) == 0 {
		return err
	}
	return contracts.ReferenceMismatch.Errorf(
		"%s is pinned by the release of %s: first archive each of those, or ship it without %[1]s",
		tool.Name, strings.Join(parents, ", "),
	)
}

// parents names the other tools whose current release pins any revision of a tool, at any depth.
func (s *Service) parents(ctx context.Context, in contracts.Namespace, name string) ([]string, error) {
	return s.dependents(ctx, in, func(parent contracts.Tool, child contracts.Component) bool {
		return child.Tool == name && parent.Name != name && parent.Archived == nil
	})
}

// Unarchive brings a tool back as it was. It refuses while a tool that its release pins is archived.
func (s *Service) Unarchive(
	ctx context.Context, caller contracts.Principal, scope, name string,
) (result contracts.ArchiveResult, err error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "tool.unarchive", contracts.CanPublish)
	if err != nil {
		return result, err
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		tool, err := s.catalog.Tool(ctx, permit.In, name)
		result.Tool = release.Unarchive(tool.Value)
		if err != nil || tool.Value.Archived == nil {
			return err
		}
		if release.Baseline(result.Tool) != "" {
			if err := s.stageResumption(ctx, tx, permit.In, result.Tool); err != nil {
				return err
			}
		}
		return s.stageArchival(ctx, Change{tx, permit, tool, nil}, result.Tool)
	})
	if err != nil || release.Baseline(result.Tool) == "" {
		return result, err
	}
	return s.awaitMove(ctx, permit.In, result), nil
}

// stageResumption checks the children of a tool that comes back, and has it moved if its profile was retired meanwhile.
func (s *Service) stageResumption(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, tool contracts.Tool,
) error {
	if err := s.tree(in).CheckNoneArchived(ctx, tx, tool); err != nil {
		return err
	}
	return s.Moves.AfterRelease(ctx, tx, in, *tool.Release)
}

// stageArchival stages a tool that is archived or comes back. Its review starts again, and sees which.
func (s *Service) stageArchival(ctx context.Context, c Change, next contracts.Tool) error {
	if err := s.stageTool(ctx, c, next); err != nil {
		return err
	}
	return s.Reviews.Restart(ctx, c.Tx, c.Permit.In, next.Name, false)
}

// awaitMove waits a while for a tool to be on a current profile. The undo has committed, so it reports no failure.
func (s *Service) awaitMove(
	ctx context.Context, in contracts.Namespace, result contracts.ArchiveResult,
) contracts.ArchiveResult {
	_, _ = wait.Poll(ctx, moveWait, movePollInterval, func() (none struct{}, done bool, err error) {
		tool, err := s.catalog.Tool(ctx, in, result.Name)
		if err != nil || tool.Value.Release == nil {
			return none, true, err
		}
		outdated, err := s.Moves.IsOutdated(ctx, nil, in, *tool.Value.Release)
		if err == nil {
			result = contracts.ArchiveResult{Tool: tool.Value, Outdated: outdated}
		}
		return none, !outdated, err
	})
	return result
}
