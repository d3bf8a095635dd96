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
	"github.com/qilbee-tools/platform/contracts/digest"
)

func (a *app) list() *cobra.Command {
	return a.command("list", "List the tools", func(ctx context.Context, _ []string) error {
		return printList(
			a,
			a.client.Tools(ctx),
			"NAME\tRELEASE\tARTIFACT\tCASES\tRELEASED",
			func(tool contracts.Tool) []any {
				if r := tool.Release; r != nil {
					return []any{tool.Name, r.Number, label(tool, r.Artifact), tool.Cases, r.ReleasedAt}
				}
				return []any{tool.Name, "", label(tool, tool.Latest), tool.Cases, "not yet"}
			},
		)
	})
}

func (a *app) diff() *cobra.Command {
	return a.command(
		"diff NAME A B",
		"Compare two revisions, each a release number or a digest",
		func(ctx context.Context, args []string) error {
			from, errFrom := a.revision(ctx, args[0], args[1])
			to, errTo := a.revision(ctx, args[0], args[2])
			if err := cmp.Or(errFrom, errTo); err != nil {
				return err
			}
			compare := func(what, old, changed string) string {
				return udiff.Unified(what+" "+from.Digest.Short(), what+" "+to.Digest.Short(), old, changed)
			}
			text := compare(
				args[0]+".py",
				from.Source,
				to.Source,
			) + compare(
				"interface",
				interfaceOf(from),
				interfaceOf(to),
			) +
				compare(
					"lock",
					from.Packages.Lock,
					to.Packages.Lock,
				)
			return a.print(
				map[string]any{"from": from.Digest, "to": to.Digest, "diff": text},
				func() { fmt.Fprint(a.out, text) },
			)
		},
	)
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
	lines := []string{describe(revision)}
	for _, child := range revision.Components {
		lines = append(lines, pin(child))
	}
	return strings.Join(lines, "\n") + "\n"
}

func label(tool contracts.Tool, artifact digest.Digest) string {
	if tool.Revocation(artifact) != nil {
		return artifact.Short() + " (revoked)"
	}
	return artifact.Short()
}
