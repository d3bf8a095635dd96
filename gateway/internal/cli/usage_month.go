package cli

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// monthlyUsage is the flags of qilbee usage, any of which asks for a month.
type monthlyUsage struct {
	tenant, month   string
	allTenants, csv bool
}

func (m *monthlyUsage) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&m.tenant, "tenant", "", "show a month of the tenant with this `name`, by scope")
	flags.BoolVar(&m.allTenants, "all-tenants", false, "show a month of every tenant, for the operator")
	flags.StringVar(&m.month, "month", "", "show this `month` in UTC, such as 2027-01, and not the current one")
	flags.BoolVar(&m.csv, "csv", false, "print the month as CSV")
	cmd.MarkFlagsMutuallyExclusive("tenant", "all-tenants")
}

// usageRow is a line of the table, or of the CSV.
type usageRow struct {
	of contracts.MonthlyUsage
	contracts.UsageLine
}

func (a *app) printMonthlyUsage(ctx context.Context, m monthlyUsage) error {
	if m.csv && a.json {
		return errors.New("choose one of --csv and --json")
	}
	months, err := a.readMonthlyUsage(ctx, m)
	if err != nil {
		return err
	}
	var rows []usageRow
	for _, u := range months {
		if !m.allTenants {
			rows = append(rows, scopeRows(u)...)
		}
		u.Total.Scope = "(total)"
		rows = append(rows, usageRow{u, u.Total})
	}
	switch {
	case m.csv:
		return a.printUsageCSV(rows)
	case a.json && m.allTenants:
		return a.print(contracts.Page[contracts.MonthlyUsage]{Items: months}, nil)
	case a.json:
		return a.print(months[0], nil)
	}
	const header = "TENANT\tSCOPE\tMONTH\tSTATUS\tCALLS\tSUCCEEDED\tFAILED\tOTHER\tCPU\tTOKENS\tSTORED BYTES"
	err = printTable(a, rows, header, usageRow.columns)
	for _, u := range months {
		for _, r := range u.Revisions {
			a.note("%s/%s was revised at %s: %+d calls, %+d ms of processor time, %+d tokens",
				u.Tenant, r.Scope, oneLine(r.At), r.Adds.Calls, r.Adds.CPUMS, r.Adds.Tokens)
		}
	}
	return err
}

func (a *app) readMonthlyUsage(ctx context.Context, m monthlyUsage) ([]contracts.MonthlyUsage, error) {
	if m.allTenants {
		return client.Collect(a.client.UsageOfTenants(ctx, m.month))
	}
	if m.tenant == "" {
		me, err := a.client.Me(ctx)
		if err != nil {
			return nil, err
		}
		m.tenant = me.Tenant
	}
	u, err := a.client.MonthlyUsage(ctx, m.tenant, m.month)
	return []contracts.MonthlyUsage{u}, err
}

func scopeRows(u contracts.MonthlyUsage) (rows []usageRow) {
	for _, line := range u.Scopes {
		if line.Hidden {
			line.Scope += " (hidden)"
		}
		rows = append(rows, usageRow{u, line})
	}
	if u.FileBytes != nil && *u.FileBytes > 0 {
		rows = append(rows, usageRow{u, contracts.UsageLine{Scope: "(files)", StoredBytes: u.FileBytes}})
	}
	return rows
}

func (r usageRow) storedBytes() any {
	if r.StoredBytes == nil {
		return ""
	}
	return *r.StoredBytes
}

func (r usageRow) columns() []any {
	bound := func(lower bool, value any) any {
		if lower {
			return fmt.Sprint("at least ", value)
		}
		return value
	}
	status := string(r.of.Status)
	if r.of.Revision > 0 {
		status += fmt.Sprint(", revision ", r.of.Revision)
	}
	return []any{
		r.of.Tenant, r.Scope, r.of.Month, status,
		bound(r.Damaged, r.Calls), r.Succeeded, r.Failed, r.Calls - r.Succeeded - r.Failed,
		bound(r.CPULowerBound, time.Duration(r.CPUMS)*time.Millisecond), bound(r.TokensLowerBound, r.Tokens),
		r.storedBytes(),
	}
}

func (a *app) printUsageCSV(rows []usageRow) error {
	records := [][]string{strings.Fields(`tenant scope month status revision calls succeeded failed cancelled
		not_started abandoned cpu_ms cpu_lower_bound tokens tokens_lower_bound stored_bytes damaged closed_at`)}
	for _, r := range rows {
		var record []string
		closedAt := ""
		if !r.of.ClosedAt.IsZero() {
			closedAt = r.of.ClosedAt.Format(time.RFC3339)
		}
		for _, cell := range []any{
			r.of.Tenant, r.Scope, r.of.Month, r.of.Status, r.of.Revision, r.Calls, r.Succeeded, r.Failed, r.Cancelled,
			r.NotStarted, r.Abandoned, r.CPUMS, r.CPULowerBound, r.Tokens, r.TokensLowerBound, r.storedBytes(), r.Damaged,
			closedAt,
		} {
			text := fmt.Sprint(cell)
			if strings.IndexAny(text, "=+-@\t\r\n") == 0 { // which a spreadsheet would take for a formula
				text = "'" + text
			}
			record = append(record, text)
		}
		records = append(records, record)
	}
	return csv.NewWriter(a.verbatim()).WriteAll(records)
}
