package console

import (
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

const rowsPerPage = 50

type callsPage struct {
	contracts.Page[contracts.CallSummary]
	Filter contracts.CallFilter
	States []contracts.State
}

// Filtered reports whether the visitor has narrowed the list.
func (p callsPage) Filtered() bool {
	return p.Filter != contracts.CallFilter{Released: p.Filter.Released}
}

func showCalls(v *visit) error {
	if id := strings.TrimSpace(v.Field("id")); id != "" {
		if v.refusal = contracts.CheckReference(id); v.refusal == nil {
			_, v.refusal = v.api.Status(v.ctx, id, 0)
		}
		if v.refusal == nil {
			return v.redirect(v.Link("calls", id))
		}
	}
	page := callsPage{States: []contracts.State{
		contracts.StateSucceeded,
		contracts.StateFailed,
		contracts.StateCancelled,
		contracts.StateNotStarted,
		contracts.StateAbandoned,
	}}
	// A refused filter leaves the form there to be corrected.
	if v.refusal == nil {
		page.Filter, v.refusal = v.callFilter()
	}
	if v.refusal == nil {
		page.Page, v.refusal = v.api.Calls(v.ctx, page.Filter, v.page(rowsPerPage))
	}
	return v.show("calls", "Calls", page)
}

func (v *visit) callFilter() (filter contracts.CallFilter, err error) {
	filter = contracts.CallFilter{
		Tool: strings.TrimSpace(v.Field("tool")), Caller: strings.TrimSpace(v.Field("caller")),
		State: contracts.State(v.Field("state")), Released: v.Field("tests") == "",
	}
	if filter.Since, err = v.timeField("since"); err != nil {
		return filter, err
	}
	filter.Until, err = v.timeField("until")
	return filter, err
}

// timeField reads a time in UTC, as a browser sends one. One that is left out is zero.
func (v *visit) timeField(name string) (time.Time, error) {
	if v.Field(name) == "" {
		return time.Time{}, nil
	}
	at, err := time.Parse("2006-01-02T15:04:05", withSeconds(v.Field(name)))
	if err != nil {
		return at, contracts.InvalidRequest.Errorf("%s must be a time in UTC, such as 2026-01-31T09:30", name)
	}
	return at, nil
}

type unknownPage struct {
	Unknown, Running []contracts.Receipt
	Next             string
}

func showUnknown(v *visit) error {
	open, err := v.api.OpenCallsPage(v.ctx, v.page(rowsPerPage))
	if err != nil {
		return err
	}
	page := unknownPage{Next: open.Next}
	for _, receipt := range open.Items {
		switch {
		case inDoubt(receipt):
			page.Unknown = append(page.Unknown, receipt)
		case receipt.State == contracts.StateRunning:
			page.Running = append(page.Running, receipt)
		}
	}
	if len(open.Items) > 0 {
		v.autoRefresh()
	}
	return v.show("unknown", "Unknown calls", page)
}
