package console

import "github.com/qilbee-tools/platform/contracts"

func showDevelopments(v *visit) error {
	page, err := v.api.DevelopmentsPage(v.ctx, v.page(rowsPerPage))
	if err != nil {
		return err
	}
	return v.show("developments", "Development", page)
}

type developmentPage struct {
	contracts.Development
	// Opened is the number of the attempt whose Detail is shown.
	Opened    int
	Detail    *part[contracts.AttemptDetail]
	Changes   *part[changes]
	Stoppable bool
}

func showDevelopment(v *visit) error {
	opened, err := v.number("attempt")
	if err != nil {
		return err
	}
	d, err := v.api.Development(v.ctx, v.r.PathValue("id"), 0, 0)
	if err != nil {
		return err
	}
	own := d.RequestedBy == v.Me.Subject && v.Can(contracts.CanDevelop)
	page := developmentPage{
		Development: d,
		Opened:      opened,
		Stoppable:   !d.State.Final() && !d.CancelRequested && (own || v.Can(contracts.CanResolve)),
	}
	if opened > 0 && v.Can(contracts.CanRead, contracts.CanReport) {
		page.Detail = new(read(v.api.Attempt(v.ctx, d.ID, opened)))
	}
	if d.Candidate != "" && v.Can(contracts.CanRead) {
		page.Changes = new(read(v.changesBetween(d.Tool, d.Parent, d.Candidate)))
	}
	if !d.State.Final() && d.State != contracts.DevelopmentUnknown && opened == 0 {
		v.autoRefresh()
	}
	return v.show("development", "Development of "+d.Tool, page)
}

func cancelDevelopment(v *visit) error {
	_, err := v.api.CancelDevelopment(v.ctx, v.r.PathValue("id"))
	return v.returnTo("developments", showDevelopment, err)
}

func resolveDevelopment(v *visit) error {
	_, err := v.api.ResolveDevelopment(v.ctx, v.r.PathValue("id"), v.Field("reason"))
	return v.returnTo("developments", showDevelopment, err)
}
