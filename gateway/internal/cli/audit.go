package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) audit() *cobra.Command {
	var limit int
	var filter contracts.AuditFilter
	cmd := newCommand("audit", "List the tenant's audit log: what was done and refused, newest first")
	cmd.Flags().IntVar(&limit, "limit", 100, "the most entries to list, or 0 for all")
	cmd.Flags().StringVar(&filter.Actor, "actor", "", "only what this subject or person did")
	cmd.Flags().StringVar(
		&filter.Action,
		"action",
		"",
		"only this action, such as tool.publish, or all of a kind, such as tool",
	)
	cmd.Flags().StringVar(&filter.Scope, "in", "", "only the entries of this `scope`")
	cmd.Flags().StringVar(&filter.Text, "text", "", "only the entries that have this text in their target or a detail")
	cmd.Flags().BoolVar(&filter.Refused, "refused", false, "only refusals")
	cmd.Flags().TimeVar(&filter.Before, "before", time.Time{}, []string{time.DateOnly, time.RFC3339},
		"only the entries older than this day in UTC, or this RFC 3339 time")
	return a.withClient(cmd, func(ctx context.Context, _ []string) error {
		newest := func(yield func(contracts.AuditEntry, error) bool) {
			listed := 0
			for entry, err := range a.client.SearchAudit(ctx, filter) {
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
