package console

import (
	"net/url"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

type auditPage struct {
	Items    []auditRow
	Next     string
	Filtered bool
}

type auditRow struct {
	contracts.AuditEntry
	v *visit
}

func showAudit(v *visit) error {
	field := func(name string) string { return strings.TrimSpace(v.Field(name)) }
	filter := contracts.AuditFilter{
		Actor: field("actor"), Action: field("action"), Scope: field("in"), Text: field("text"),
		Refused: field("refused") != "",
	}
	if day := field("until"); day != "" {
		start, err := time.Parse(time.DateOnly, day)
		if err != nil {
			return contracts.InvalidRequest.Errorf("write the day as 2026-01-31")
		}
		filter.Before = start.AddDate(0, 0, 1)
	}
	found, err := v.api.SearchAuditPage(v.ctx, filter, v.page(rowsPerPage))
	if err != nil {
		return err
	}
	page := auditPage{Next: found.Next, Filtered: filter != contracts.AuditFilter{}}
	for _, entry := range found.Items {
		page.Items = append(page.Items, auditRow{entry, v})
	}
	return v.show("audit", "Audit log", page)
}

// TargetLink is the page of what the entry is about, or empty if there is none that the visitor can read.
func (r auditRow) TargetLink() string {
	subject, _, _ := strings.Cut(r.Action, ".")
	switch {
	case r.Action == "call.cancel", r.Action == "call.resolve":
		return r.link("calls", r.Target)
	case r.Action == "development.cancel", r.Action == "development.resolve":
		return r.link("developments", r.Target)
	case r.Action == "tool.dry_run": // which stores no tool
	case subject == "tool", subject == "policy", subject == "evaluation", subject == "canary", subject == "case":
		return r.link("tools", r.Target)
	case subject == "executor" && r.v.administersExecutors():
		return r.v.Link("executors")
	}
	return ""
}

// DetailLink is TargetLink for a detail.
func (r auditRow) DetailLink(name string) string {
	switch value := r.Detail[name]; name {
	case "evaluation", "decision":
		return r.link("decisions", value)
	case "development":
		return r.link("developments", value)
	case "call", "invocation":
		return r.link("calls", value)
	}
	return ""
}

func (r auditRow) link(section, name string) string {
	if r.Scope == "" || name == "" || !r.v.Can(contracts.CanRead) {
		return ""
	}
	return r.v.Prefix + "/scopes/" + url.PathEscape(r.Scope) + "/" + section + "/" + url.PathEscape(name)
}
