package console

import (
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

type destination struct {
	Name, Link string
	// Path is the part of Link after the scope.
	Path    string
	Current bool
}

// Sections are those that the key can read.
func (v *visit) Sections() (open []destination) {
	allScopes := v.Me.Reaches(contracts.AllScopes)
	calls := v.Can(contracts.CanRead, contracts.CanResolve, contracts.CanAudit)
	here := v.here()
	for _, section := range []struct {
		name, path string
		allowed    bool
	}{
		{"Needs attention", "", calls || v.Can(contracts.CanEvaluate, contracts.CanPublish) || v.administersExecutors()},
		{"Tools", "tools", v.Can(contracts.CanRead)},
		{"Call a tool", "call", v.Can(contracts.CanInvoke) && !v.Can(contracts.CanRead)},
		{"Calls", "calls", calls},
		{"Unknown calls", "unknown", calls},
		{"Development", "developments", v.Can(contracts.CanRead, contracts.CanDevelop, contracts.CanReport)},
		{"Learning", "learning", v.Can(contracts.CanRead, contracts.CanAudit)},
		{"Executors", "executors", v.administersExecutors()},
		{"Audit log", "audit", v.Can(contracts.CanAudit) && allScopes},
	} {
		if section.allowed {
			link := strings.TrimSuffix(v.Link(section.path), "/")
			open = append(open, destination{section.name, link, section.path, section.path == here})
		}
	}
	return open
}

// here is the path of the section that the page belongs to.
func (v *visit) here() string {
	here, _, _ := strings.Cut(strings.TrimPrefix(v.r.URL.Path+"/", "/scopes/"+v.Scope+"/"), "/")
	if v.Can(contracts.CanRead) && (here == "decisions" || here == "call") {
		return "tools"
	}
	return here
}

// Section is the path of the section to open in another scope, where this page's tool or call would not be.
func (v *visit) Section() string {
	for _, section := range v.Sections() {
		if section.Current {
			return section.Path
		}
	}
	return ""
}

func (v *visit) administersExecutors() bool {
	return v.Can(contracts.CanExecutorAdmin) && v.Me.Reaches(contracts.AllScopes) && v.Me.Operator
}

// redirectHome leads to the section that the menu of scopes asked for, or else to the first other than this page.
func redirectHome(v *visit) error {
	sections := slices.DeleteFunc(v.Sections(), func(d destination) bool { return d.Link == v.Prefix+v.r.URL.Path })
	if len(sections) == 0 {
		return v.redirect(v.Link("key"))
	}
	asked := slices.IndexFunc(sections, func(d destination) bool { return d.Path == v.Field("section") })
	return v.redirect(sections[max(asked, 0)].Link)
}

func showKey(v *visit) error {
	if v.Me.Person.Sub != "" {
		return v.show("key", "Your access", v.Me.Capabilities)
	}
	return v.show("key", "Your key", v.Me.Capabilities)
}
