package registry

import (
	"context"
	"maps"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/storage"
)

// CheckNotRolledBack refuses a candidate that the tool was rolled back from, unless it has been released since.
func (r Registry) CheckNotRolledBack(ctx context.Context, tool contracts.Tool, candidate contracts.Artifact) error {
	history, err := r.sinceFirstRollback(ctx, candidate.Namespace, tool)
	if err != nil || len(history) == 0 {
		return err
	}
	retired, err := r.Profiles.Succession(ctx, nil, candidate.Tenant)
	if err != nil {
		return err
	}
	// Newer packages or children make another revision of the same code, and do not mend that code. So both the
	// last release of this code and the last of this very revision, on any runtime, must not have been rolled back.
	isLastOfCode := true
	for i, entry := range history {
		released, err := r.Catalog().Artifact(ctx, candidate.Namespace, tool.Name, string(entry.Artifact))
		if err != nil && !storage.IsDamage(err) {
			return err
		}
		if err != nil || !sameCode(released.Manifest, candidate.Manifest) {
			continue
		}
		isRevision := released.Digest == candidate.Digest
		if !isRevision {
			if isRevision, err = r.wouldMoveTo(ctx, retired, released, candidate); err != nil {
				return err
			}
		}
		if i > 0 && isRollback(history[i-1]) && (isRevision || isLastOfCode) {
			return contracts.ReleaseMismatch.Errorf(
				"this is the code of release %d of %s, which %s rolled back from. "+
					"Correct it or revert it, or to release it again, ship it with --allow-undo",
				entry.Number, tool.Name, history[i-1].ReleasedBy,
			)
		}
		if isRevision {
			break
		}
		isLastOfCode = false
	}
	return nil
}

// sinceFirstRollback returns a tool's releases, newest first, as far as the first that was rolled back from.
func (r Registry) sinceFirstRollback(
	ctx context.Context, in contracts.Namespace, tool contracts.Tool,
) ([]contracts.Release, error) {
	var entries []contracts.Release
	read, needed := r.Catalog().History(ctx, in, tool.Name), 0
	for number := release.Number(tool); number > 0; number-- {
		entry, err := read(number)
		if storage.IsDamage(err) { // shipping again is how a damaged tool is mended
			break
		}
		if err != nil {
			return nil, err
		}
		if len(entries) > 0 && isRollback(entries[len(entries)-1]) {
			needed = len(entries) + 1
		}
		entries = append(entries, entry)
	}
	return entries[:needed], nil
}

// isRollback leaves out a fallback, whose revocation already keeps the artifact from returning.
func isRollback(entry contracts.Release) bool {
	return entry.Restores != 0 && entry.Fallback.From == ""
}

func sameCode(a, b contracts.Manifest) bool {
	return a.Source == b.Source && a.Function == b.Function && maps.Equal(a.Modules, b.Modules) &&
		maps.Equal(a.Files, b.Files) && slices.Equal(a.Packages.Wanted, b.Packages.Wanted)
}
