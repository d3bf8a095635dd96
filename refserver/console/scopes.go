package console

import (
	"slices"

	"github.com/qilbee-tools/platform/contracts"
)

const (
	scopesInMenu = 20
	// maxScopesRead bounds the search for the visit's scope. Past it, the page makes no claim.
	maxScopesRead = 1000
)

type scopeMenu struct {
	Names []string
	// Empty is whether the visit's scope is known to hold nothing.
	Empty bool
}

func (v *visit) readScopes() scopeMenu {
	if v.api == nil {
		return scopeMenu{Names: []string{v.Scope}}
	}
	var listed []string
	known := true
	for scope, err := range v.api.Scopes(v.ctx) {
		if err != nil || len(listed) == maxScopesRead {
			known = false
			break
		}
		listed = append(listed, scope.Name)
		if len(listed) >= scopesInMenu && scope.Name >= v.Scope {
			break
		}
	}
	// A new installation has nothing anywhere, and nobody mistyped the default.
	fresh := len(listed) == 0 && v.Scope == contracts.DefaultScope
	names := listed[:min(len(listed), scopesInMenu)]
	if !v.Me.Reaches(contracts.AllScopes) {
		names = v.Me.Scopes
	}
	return scopeMenu{
		Names: contracts.Union(names, []string{v.Scope}),
		Empty: known && !fresh && !slices.Contains(listed, v.Scope),
	}
}
