package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
)

func (a *app) diff() *cobra.Command {
	cmd := newCommand("diff NAME A B", "Compare two revisions of a tool, each given by release number or digest")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		from, err := a.revision(ctx, args[0], args[1])
		if err != nil {
			return err
		}
		to, err := a.revision(ctx, args[0], args[2])
		if err != nil {
			return err
		}
		text := unifiedDiff(from, to,
			artifact.FileChange{Path: "interface", Before: interfaceOf(from), After: interfaceOf(to)},
			artifact.FileChange{Path: "lock", Before: from.Packages.Lock, After: to.Packages.Lock})
		return a.print(map[string]any{"from": from.Digest, "to": to.Digest, "diff": text}, func() {
			fmt.Fprint(a.out, text)
		})
	})
}

// unifiedDiff compares the files of two revisions, and then any other texts. The first may be the zero value.
func unifiedDiff(from, to contracts.Artifact, others ...artifact.FileChange) string {
	var text strings.Builder
	for _, file := range append(artifact.ChangedFiles(from.Manifest, to.Manifest), others...) {
		before, after := file.Path+" "+cmp.Or(from.Digest.Short(), "(new)"), file.Path+" "+to.Digest.Short()
		text.WriteString(udiff.Unified(before, after, file.Before, file.After))
	}
	return text.String()
}

// revision finds an artifact by release number or by digest, which has at least 8 digits.
func (a *app) revision(ctx context.Context, tool, reference string) (contracts.Artifact, error) {
	if number, err := strconv.Atoi(reference); err == nil && len(reference) < 8 {
		release, err := a.client.Release(ctx, tool, number)
		if err != nil {
			return contracts.Artifact{}, err
		}
		reference = string(release.Artifact)
	}
	return a.client.Artifact(ctx, tool, reference)
}

func interfaceOf(revision contracts.Artifact) string {
	lines := []string{describeRevision(revision)}
	for _, child := range revision.Components {
		lines = append(lines, describeChild(child))
	}
	return strings.Join(lines, "\n") + "\n"
}
