package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/language"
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
		compare := func(what, old, changed string) string {
			return udiff.Unified(what+" "+from.Digest.Short(), what+" "+to.Digest.Short(), old, changed)
		}
		text := compare(language.Of(to.Runtime).FileName(args[0]), from.Source, to.Source) +
			compare("interface", interfaceOf(from), interfaceOf(to)) +
			compare("lock", from.Packages.Lock, to.Packages.Lock)
		return a.print(map[string]any{"from": from.Digest, "to": to.Digest, "diff": text}, func() {
			fmt.Fprint(a.out, text)
		})
	})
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
