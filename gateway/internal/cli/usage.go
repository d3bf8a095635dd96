package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) usage() *cobra.Command {
	return a.command(
		"usage",
		"Total the settled calls by tool and caller",
		func(ctx context.Context, _ []string) error {
			return printList(
				a,
				a.client.Usage(ctx),
				"TOOL\tCALLER\tCALLS\tWALL\tCPU\tUNMEASURED",
				func(t contracts.UsageTotal) []any {
					spent := func(ms int64) string {
						text := (time.Duration(ms) * time.Millisecond).String()
						if t.LowerBound {
							return "at least " + text
						}
						return text
					}
					if t.Hidden {
						t.Caller += " (hidden)"
					}
					return []any{t.Tool, t.Caller, t.Calls, spent(t.WallMS), spent(t.CPUMS), t.Unmeasured}
				},
			)
		},
	)
}
