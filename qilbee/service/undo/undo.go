// Package undo finds whether publishing a development's candidate would undo a later release (R3).
package undo

import (
	"context"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/developmentlist"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
)

// CheckRepair refuses to start on a repair of base that could not be published without undoing a release.
func CheckRepair(
	ctx context.Context, c registry.Catalog, in contracts.Namespace, tool contracts.Tool, base digest.Digest,
) error {
	current, err := currentRevision(ctx, c, in, tool)
	if err != nil || !release.Supersedes(tool, current, base) {
		return err
	}
	return contracts.ReleaseMismatch.Errorf(
		"the call ran artifact %s, but %s is at release %d, which a repair of that call would undo. "+
			"Call again and repair that call, or leave out --ship and publish by hand, with --allow-undo",
		base.Short(),
		tool.Name,
		tool.Release.Number,
	)
}

// ReleaseUndone returns the number of the release that publishing a development's candidate would undo, or 0.
func ReleaseUndone(ctx context.Context, c registry.Catalog, d contracts.Development) (int, error) {
	tool, err := c.ToolOrNew(ctx, d.Namespace, d.Tool)
	if err != nil {
		return 0, err
	}
	current, err := currentRevision(ctx, c, d.Namespace, tool.Value)
	if err != nil || slices.Contains(current, d.Candidate) || !release.Supersedes(tool.Value, current, d.Parent) {
		return 0, err
	}
	return tool.Value.Release.Number, nil
}

// WouldUndo reports whether an artifact is the work of developments that all started from another
// revision than the current one. Its lineage cannot say: the same source always gives the first artifact.
func WouldUndo(
	ctx context.Context, c registry.Catalog, tool contracts.Tool, candidate contracts.Artifact,
) (bool, error) {
	// A development's candidate becomes the latest only when someone pushes it as their own.
	if candidate.Request == "" || candidate.Digest == tool.Latest {
		return false, nil
	}
	current, err := currentRevision(ctx, c, candidate.Namespace, tool)
	if err != nil || slices.Contains(current, candidate.Digest) {
		return false, err
	}
	bases, err := basesOf(ctx, c.Store, candidate)
	upToDate := func(base digest.Digest) bool { return !release.Supersedes(tool, current, base) }
	return len(bases) > 0 && !slices.ContainsFunc(bases, upToDate), err
}

// basesOf returns the parent of each development in which an attempt gave the artifact.
func basesOf(
	ctx context.Context, store storage.Store, candidate contracts.Artifact,
) (bases []digest.Digest, err error) {
	gave := func(a contracts.DevelopmentAttempt) bool { return a.Candidate == candidate.Digest }
	// The list leaves out a development that is damaged, or whose entry is.
	first, err := developmentlist.Developments.SalvageOne(ctx, store, candidate.Namespace, candidate.Request)
	if err != nil {
		return nil, err
	}
	if first.Damage != nil {
		bases = append(bases, candidate.Parent)
	} else if slices.ContainsFunc(first.Value.Attempts, gave) {
		bases = append(bases, first.Value.Parent)
	}
	for request := (contracts.PageRequest{}); ; {
		page, err := developmentlist.Page(ctx, store, candidate.Namespace, candidate.Tool, request)
		for _, d := range page.Items {
			if slices.ContainsFunc(d.Attempts, gave) {
				bases = append(bases, d.Parent)
			}
		}
		if err != nil || page.Next == "" {
			return bases, err
		}
		request.Cursor = page.Next
	}
}

// currentRevision returns the current release's artifact and its counterparts.
func currentRevision(
	ctx context.Context, c registry.Catalog, in contracts.Namespace, tool contracts.Tool,
) ([]digest.Digest, error) {
	if tool.Release == nil {
		return nil, nil
	}
	return c.Counterparts(ctx, in, tool.Name, tool.Release.Artifact)
}
