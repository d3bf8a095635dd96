package console

import (
	"errors"
	"fmt"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// A development is one as its visitor sees it.
type development struct {
	contracts.Development
	v *visit
}

// A nextStep is what a person should do next. Link and Command are where to do it, if the visitor can.
type nextStep struct{ Text, Link, Command string }

// NextStep is empty when nothing is left to do.
func (d development) NextStep() nextStep {
	switch {
	case d.State == contracts.DevelopmentRequested:
		return nextStep{Text: "Wait for a worker to take it"}
	case d.underWay():
		return nextStep{Text: "Wait for the worker"}
	case d.State == contracts.DevelopmentUnknown:
		return nextStep{Text: "Find out what the model used, and resolve it"}
	case d.State == contracts.DevelopmentFailed:
		return nextStep{Text: "Read why it failed, and ask again"}
	case d.State != contracts.DevelopmentSucceeded:
		return nextStep{}
	case d.Undoes > 0:
		return nextStep{Text: fmt.Sprintf("Ask again, since the candidate would undo release %d", d.Undoes)}
	case d.awaitsDecision():
		return nextStep{Text: "Wait for the candidate's evaluation"}
	case d.Decision != nil && d.Decision.ID != "":
		return nextStep{Text: "Review the decision", Link: d.v.Link("decisions", d.Decision.ID)}
	}
	return nextStep{
		Text:    "Evaluate the candidate, if nobody has",
		Command: d.v.Command("eval", d.Tool, "--artifact", d.Candidate.Short()),
	}
}

func (d development) underWay() bool {
	return !d.State.Final() && d.State != contracts.DevelopmentUnknown
}

func (d development) awaitsDecision() bool {
	return d.State == contracts.DevelopmentSucceeded && d.Repairs.Group != "" && d.Decision == nil
}

func (d development) changing() bool { return d.underWay() || d.awaitsDecision() }

func showDevelopments(v *visit) error {
	listed, err := v.api.DevelopmentsPage(v.ctx, v.page(rowsPerPage))
	if err != nil {
		return err
	}
	page := contracts.Page[development]{Next: listed.Next}
	for _, d := range listed.Items {
		page.Items = append(page.Items, development{d, v})
	}
	if slices.ContainsFunc(page.Items, development.changing) {
		v.autoRefresh()
	}
	return v.show("developments", "Development", page)
}

type developmentPage struct {
	development
	// Opened is the attempt that was asked for. It has no Detail until it has given a source.
	Opened    *contracts.DevelopmentAttempt
	Detail    *part[attemptDetail]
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
	if opened > len(d.Attempts) {
		return contracts.NotFound.Errorf("development %s has no attempt %d", d.ID, opened)
	}
	own := d.RequestedBy == v.Me.Subject && v.Can(contracts.CanDevelop)
	page := developmentPage{
		development: development{d, v},
		Stoppable:   !d.State.Final() && !d.CancelRequested && (own || v.Can(contracts.CanResolve)),
	}
	if opened > 0 {
		page.Opened = &d.Attempts[opened-1]
	}
	if opened > 0 && v.Can(contracts.CanRead, contracts.CanReport) {
		if detail := read(v.attemptDetail(d.ID, opened)); !errors.Is(detail.Err, contracts.NotFound) {
			page.Detail = &detail
		}
	}
	if d.Candidate != "" && v.Can(contracts.CanRead) {
		page.Changes = new(read(v.changesBetween(d.Tool, d.Parent, d.Candidate)))
	}
	if page.changing() {
		v.autoRefresh()
	}
	return v.show("development", "Development of "+d.Tool, page)
}

type attemptDetail struct {
	contracts.AttemptDetail
	Cases []shownCase
	// lexer is empty if the brief, which has the language, cannot be read.
	lexer string
}

func (a attemptDetail) Code(source string) block {
	return block{Lines: colour(a.lexer, source), Numbered: true}
}

func (v *visit) attemptDetail(id string, number int) (a attemptDetail, err error) {
	if a.AttemptDetail, err = v.api.Attempt(v.ctx, id, number); err != nil {
		return a, err
	}
	a.Cases = showCases(a.Failures)
	if brief, err := v.api.Brief(v.ctx, id); err == nil {
		a.lexer = language.OfBrief(brief).Highlighter
	}
	return a, nil
}

func cancelDevelopment(v *visit) error {
	_, err := v.api.CancelDevelopment(v.ctx, v.r.PathValue("id"))
	return v.returnTo("developments", showDevelopment, err)
}

func resolveDevelopment(v *visit) error {
	reason := v.Field("reason")
	d, err := v.api.ResolveDevelopment(v.ctx, v.r.PathValue("id"), reason)
	// The API answers a late resolve with the development as it is.
	if err == nil && d.Reason != reason {
		err = contracts.AlreadyDecided.Errorf("it had already ended, so your reason was not recorded")
	}
	return v.returnTo("developments", showDevelopment, err)
}
