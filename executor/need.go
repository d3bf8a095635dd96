package executor

import (
	"slices"

	"github.com/qilbee-tools/platform/contracts"
)

// Need is what some work asks of an executor.
type Need struct {
	// Tenant is whose code it runs, if it runs any.
	Tenant  string
	Profile contracts.ProfileSpec
	// Files is whether it must be sent some.
	Files bool
	// Effects is whether it has conditions or bound secrets, or is recorded.
	Effects bool
	// Child marks a call that a composite waits for. It takes a full executor too,
	// and failing that a draining one, since the waiting parents may be all that it holds.
	Child bool
}

// MetBy reports whether an executor can do the work.
func (n Need) MetBy(info Info) bool {
	return info.Supports(n.Profile) && n.LackedBy(info) == ""
}

// LackedBy ends the sentence "no executor ...", if this one lacks a feature that is needed.
func (n Need) LackedBy(info Info) string {
	switch {
	case n.Effects && !slices.Contains(info.Features, FeatureEffects):
		return "plays back or records exchanges, fixes the clock, or binds secrets: upgrade the executors"
	case n.Files && !slices.Contains(info.Features, FeatureFiles):
		return "takes stored files: send the file inline, or have them upgraded"
	}
	return ""
}
