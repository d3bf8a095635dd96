package artifact

import (
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// Pinned is what to ask of another runtime's installer, so that it chooses the versions that are locked.
func Pinned(m contracts.Manifest) []string {
	return language.Of(m.Runtime).Relock(m.Packages)
}

// Move is the same revision under another profile, with its children's
// counterparts. lock is what that profile's installer chose, given Pinned.
// Nothing else can differ, which is what lets move.v1 ask for no gain.
func Move(
	from contracts.Artifact, profile contracts.Profile, lock string, components []contracts.Component, now time.Time,
) (contracts.Artifact, error) {
	m := from.Manifest
	if !shareLocks(m.Runtime, profile.Spec.Runtime) {
		if err := checkSameVersions(m, lock); err != nil {
			return contracts.Artifact{}, err
		}
		m.Packages.Lock = lock
	}
	m.Runtime, m.Profile, m.Components = profile.Spec.Runtime, profile.Digest, components
	m.Lineage, m.Repairs = contracts.Lineage{Parent: from.Digest}, contracts.Repair{}
	sum, err := digest.Of(m)
	return contracts.Artifact{
		Digest: sum, Manifest: m, Given: from.Given, Options: from.Options, PushedBy: from.PushedBy, PushedAt: now,
	}, err
}

// shareLocks reports whether a lock that was made on one runtime holds on the other.
func shareLocks(a, b contracts.Runtime) bool {
	return language.Of(a).Series(a.Name) == language.Of(b).Series(b.Name)
}

// checkSameVersions refuses a lock that has another version of a package than the manifest's own.
func checkSameVersions(m contracts.Manifest, lock string) error {
	pins := language.Of(m.Runtime).Pins
	chosen := pins(lock)
	for _, pin := range pins(m.Packages.Lock) {
		at := slices.IndexFunc(chosen, func(other language.Pin) bool { return other.Package == pin.Package })
		if at >= 0 && chosen[at] != pin {
			return contracts.InvalidSource.Errorf("the new runtime would have %s in place of %s, "+
				"and a move changes no package's version", chosen[at].Requirement, pin.Requirement)
		}
	}
	return nil
}

// SameRevision reports whether two artifacts differ in no more than a move changes. Their
// profiles, and which artifacts of their children they pin, are left to the caller.
func SameRevision(a, b contracts.Artifact) bool {
	if checkSameVersions(a.Manifest, b.Packages.Lock) != nil {
		return false
	}
	a.Runtime, a.Profile, a.Packages.Lock, a.Components = b.Runtime, b.Profile, b.Packages.Lock, b.Components
	// Another runtime may read other schemas, or another description, from the same source.
	if len(a.Given)+len(b.Given) == 0 && a.Function == b.Function {
		a.Signature = b.Signature
	}
	return sameJSON(withoutHistory(a.Manifest), withoutHistory(b.Manifest))
}
