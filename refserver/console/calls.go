package console

import (
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

const rowsPerPage = 50

type callsPage struct {
	contracts.Page[contracts.CallSummary]
	Filter contracts.CallFilter
	States []contracts.State
}

func showCalls(v *visit) error {
	filter := contracts.CallFilter{
		Tool: strings.TrimSpace(v.Field("tool")), Caller: strings.TrimSpace(v.Field("caller")),
		State: contracts.State(v.Field("state")), Released: v.Field("tests") == "",
	}
	page := callsPage{Filter: filter, States: []contracts.State{
		contracts.StateSucceeded,
		contracts.StateFailed,
		contracts.StateCancelled,
		contracts.StateNotStarted,
		contracts.StateAbandoned,
	}}
	// A refused filter leaves the form there to be corrected.
	page.Page, v.refusal = v.api.Calls(v.ctx, filter, v.page(rowsPerPage))
	return v.show("calls", "Calls", page)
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
		if receipt.State == contracts.StateUnknown {
			page.Unknown = append(page.Unknown, receipt)
		} else {
			page.Running = append(page.Running, receipt)
		}
	}
	return v.show("unknown", "Unknown calls", page)
}
