package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) usage() *cobra.Command {
	cmd := newCommand("usage", "Total the usage of the finished calls, by tool and caller, or by month")
	var monthly monthlyUsage
	monthly.addFlags(cmd)
	return a.withClient(cmd, func(ctx context.Context, _ []string) error {
		if monthly != (monthlyUsage{}) {
			return a.printMonthlyUsage(ctx, monthly)
		}
		const header = "TOOL\tCALLER\tCALLS\tWALL\tCPU\tUNMEASURED"
		return printList(a, a.client.Usage(ctx), header, func(t contracts.UsageTotal) []any {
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
		})
	})
}
