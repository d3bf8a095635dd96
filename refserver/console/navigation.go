package console

import (
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

type destination struct {
	Name, Link string
	Current    bool
}

// Sections are those that the key can read.
func (v *visit) Sections() (open []destination) {
	allScopes := v.Me.Reaches(contracts.AllScopes)
	calls := v.Can(contracts.CanRead, contracts.CanResolve, contracts.CanAudit)
	here, _, _ := strings.Cut(strings.TrimPrefix(v.r.URL.Path, "/scopes/"+v.Scope+"/"), "/")
	if v.Can(contracts.CanRead) && (here == "decisions" || here == "call") {
		here = "tools"
	}
	for _, section := range []struct {
		name, path string
		allowed    bool
	}{
		{"Tools", "tools", v.Can(contracts.CanRead)},
		{"Call a tool", "call", v.Can(contracts.CanInvoke) && !v.Can(contracts.CanRead)},
		{"Calls", "calls", calls},
		{"Unknown calls", "unknown", calls},
		{"Development", "developments", v.Can(contracts.CanRead, contracts.CanDevelop, contracts.CanReport)},
		{"Learning", "learning", v.Can(contracts.CanRead, contracts.CanAudit)},
		{"Executors", "executors", v.Can(contracts.CanExecutorAdmin) && allScopes && v.Me.Operator},
		{"Audit log", "audit", v.Can(contracts.CanAudit) && allScopes},
	} {
		if section.allowed {
			open = append(open, destination{section.name, v.Link(section.path), section.path == here})
		}
	}
	return open
}

// Scopes are those to suggest. A key for all of them must type the others, since nothing lists them.
func (v *visit) Scopes() []string {
	scopes := append(slices.Clone(v.Me.Scopes), v.Scope)
	if at := slices.Index(scopes, contracts.AllScopes); at >= 0 {
		scopes[at] = contracts.DefaultScope
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

func redirectHome(v *visit) error {
	if sections := v.Sections(); len(sections) > 0 {
		return v.redirect(sections[0].Link)
	}
	return v.redirect(v.Link("key"))
}

func showKey(v *visit) error {
	if v.Me.Person.Sub != "" {
		return v.show("key", "Your access", v.Me.Capabilities)
	}
	return v.show("key", "Your key", v.Me.Capabilities)
}
