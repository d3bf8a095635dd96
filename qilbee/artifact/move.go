package artifact

import (
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// maxRequirements is how many an executor takes.
const maxRequirements = 64

// Pinned is what to ask of another runtime's installer, so that it chooses the versions that are locked.
func Pinned(packages contracts.Packages) []string {
	all := contracts.Union(packages.Wanted)
	for _, pin := range pins(packages.Lock) {
		if len(all) < maxRequirements && !slices.Contains(all, pin) {
			all = append(all, pin)
		}
	}
	return all
}

// pins has NAME==VERSION for each package of a lock.
func pins(lock string) (found []string) {
	for line := range strings.Lines(lock) {
		pin, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		found = append(found, pin)
	}
	return found
}

// Move is the same revision under another profile, with its children's
// counterparts. lock is what that profile's installer chose, given Pinned.
// Nothing else can differ, which is what lets move.v1 ask for no gain.
func Move(
	from contracts.Artifact,
	profile contracts.Profile,
	lock string,
	components []contracts.Component,
	now time.Time,
) (contracts.Artifact, error) {
	m := from.Manifest
	if series(m.Runtime) != series(profile.Spec.Runtime) {
		if err := checkSameVersions(m.Packages.Lock, lock); err != nil {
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

// series leaves out the patch number, on which no wheel depends.
func series(runtime contracts.Runtime) string {
	if dot := strings.LastIndex(runtime.Name, "."); dot >= 0 {
		return runtime.Name[:dot]
	}
	return runtime.Name
}

func checkSameVersions(before, after string) error {
	chosen := pins(after)
	for _, pin := range pins(before) {
		name, _, _ := strings.Cut(pin, "==")
		if at := slices.IndexFunc(
			chosen,
			func(other string) bool { return strings.HasPrefix(other, name+"==") },
		); at >= 0 &&
			chosen[at] != pin {
			return contracts.InvalidSource.Errorf(
				"the new runtime would have %s in place of %s, and a move changes no package's version",
				chosen[at],
				pin,
			)
		}
	}
	return nil
}

// SameRevision reports whether two artifacts differ in no more than a move changes. Their
// profiles, and which artifacts of their children they pin, are left to the caller.
func SameRevision(a, b contracts.Artifact) bool {
	if checkSameVersions(a.Packages.Lock, b.Packages.Lock) != nil {
		return false
	}
	a.Runtime, a.Profile, a.Packages.Lock, a.Components = b.Runtime, b.Profile, b.Packages.Lock, b.Components
	// Another Python may read other schemas, or another description, from the same source.
	if len(a.Given)+len(b.Given) == 0 && a.Function == b.Function {
		a.Signature = b.Signature
	}
	sumA, errA := Content(a.Manifest)
	sumB, errB := Content(b.Manifest)
	return errA == nil && errB == nil && sumA == sumB
}
