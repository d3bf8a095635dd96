package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) search() *cobra.Command {
	var limit int
	cmd := newCommand("search WORDS...", "Find released tools by name, description and parameters")
	cmd.Args = cobra.MatchAll(cobra.MinimumNArgs(1), checkValues)
	cmd.Flags().IntVar(&limit, "limit", 10, "the most tools to show, up to 100")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		found, err := a.client.Search(ctx, strings.Join(args, " "), limit)
		if found.Fallback != "" {
			a.note("searched by words alone: %s", found.Fallback)
		} else if found.Unembedded > 0 {
			a.note("searched %s by words alone: not embedded yet", count(found.Unembedded, "tool"))
		}
		switch {
		case err != nil:
			return err
		case a.json:
			// Every list has items. Programs written for earlier versions read hits.
			return a.print(struct {
				Items []contracts.Hit `json:"items"`
				contracts.SearchResult
			}{found.Hits, found}, nil)
		case len(found.Hits) == 0:
			a.note("no match among %s", count(found.Released, "released tool"))
			return nil
		}
		return printTable(a, found.Hits, "TOOL\tRELEASE\tEVIDENCE\tSUCCESS\tDESCRIPTION", func(h contracts.Hit) []any {
			success := "unknown"
			if h.SuccessRate != nil {
				// Rounded down, so that 100% means every call.
				success = fmt.Sprintf("%d%% of %d", int(*h.SuccessRate*100+1e-9), h.RecentCalls)
			}
			summary, _, _ := strings.Cut(h.Description, "\n")
			signature := h.Tool + "(" + strings.Join(h.Parameters, ", ") + ")"
			evidence := count(h.Evidence.Cases, "case") + ", " + h.Evidence.Rule
			return []any{signature, h.Release, evidence, success, fmt.Sprintf("%.100s", summary)}
		})
	})
}
