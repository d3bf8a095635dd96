package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) audit() *cobra.Command {
	var limit int
	cmd := newCommand("audit", "List the tenant's audit log: what was done and refused, newest first")
	cmd.Flags().IntVar(&limit, "limit", 100, "the most entries to list, or 0 for all")
	return a.withClient(cmd, func(ctx context.Context, _ []string) error {
		newest := func(yield func(contracts.AuditEntry, error) bool) {
			listed := 0
			for entry, err := range a.client.Audit(ctx) {
				listed++
				if !yield(entry, err) || listed == limit {
					return
				}
			}
		}
		return printList(a, newest, "AT\tACTOR\tACTION\tSCOPE\tTARGET\tDETAIL", func(e contracts.AuditEntry) []any {
			var detail []string
			for _, name := range slices.Sorted(maps.Keys(e.Detail)) {
				detail = append(detail, fmt.Sprintf("%s=%q", name, e.Detail[name]))
			}
			return []any{e.At, e.Actor, e.Action, e.Scope, e.Target, strings.Join(detail, " ")}
		})
	})
}
