package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/language"
	"github.com/qilbee-tools/platform/qilbee/permission"
)

// A reach is one thing that a revision may use.
type reach struct{ Kind, Name, Note string }

// newReach lists what a revision may use that the one before may not. An empty revision uses nothing.
func (v *visit) newReach(tool contracts.Tool, before, after contracts.Artifact) (found []reach) {
	for _, host := range artifact.Without(after.Hosts, before.Hosts) {
		found = append(found, reach{Kind: "Host", Name: host})
	}
	for _, secret := range artifact.Without(after.Secrets, before.Secrets) {
		binding := permission.BindingOf(tool.Granted, after.Manifest, secret)
		found = append(found, reach{"Secret", secret, describeBinding(binding)})
	}
	for _, wanted := range artifact.Without(after.Packages.Wanted, before.Packages.Wanted) {
		found = append(found, reach{Kind: "Package", Name: wanted})
	}
	if locked := artifact.Without(lockedBy(after), lockedBy(before)); len(locked) > 0 {
		found = append(found, reach{Kind: "Installs", Name: strings.Join(locked, ", ")})
	}
	for _, child := range after.Components {
		if !slices.Contains(before.Components, child) {
			found = append(found, childReach(child))
		}
	}
	if before.Profile != after.Profile {
		found = append(found, v.profileReach(before, after)...)
	}
	return found
}

// lockedBy is the exact version of every package that a revision gets, with those that its packages need.
func lockedBy(r contracts.Artifact) (locked []string) {
	for _, pin := range language.Of(r.Runtime).Pins(r.Packages.Lock) {
		locked = append(locked, pin.Requirement)
	}
	return locked
}

func describeBinding(b contracts.SecretBinding) string {
	switch {
	case b.Raw:
		return "the tool gets the value itself"
	case len(b.Hosts) == 0:
		return "only for a revision with no hosts"
	}
	text := "sent only to " + strings.Join(b.Hosts, ", ")
	if places := slices.Concat(b.Headers, b.Parameters); len(places) > 0 {
		text += ", also in " + strings.Join(places, ", ")
	}
	return text
}

func childReach(child contracts.Component) reach {
	note := fmt.Sprint("release ", child.Release)
	if child.Privileged {
		note += ", which has hosts or secrets"
	}
	return reach{"Child", child.Tool, note}
}

// profileReach lists the runtime and the limits that differ.
func (v *visit) profileReach(before, after contracts.Artifact) (found []reach) {
	if before.Runtime != after.Runtime {
		found = append(found, reach{Kind: "Runtime", Name: after.Runtime.Label()})
	}
	profiles := first(longHistory, v.api.Profiles(v.ctx)).Items
	limits, known := limitsOf(after, profiles)
	if !known {
		return append(found, reach{"Limits", "profile " + after.Profile.Short(), "not among the profiles listed"})
	}
	var earlier []string
	if limits, known := limitsOf(before, profiles); known {
		earlier = describeLimits(limits)
	}
	if changed := artifact.Without(describeLimits(limits), earlier); len(changed) > 0 {
		row := reach{Kind: "Limits", Name: strings.Join(changed, ", ")}
		if earlier != nil {
			row.Note = "before: " + strings.Join(artifact.Without(earlier, describeLimits(limits)), ", ")
		}
		found = append(found, row)
	}
	return found
}

// limitsOf finds a revision's profile, which is a named one with the revision's hosts added.
func limitsOf(r contracts.Artifact, profiles []contracts.Profile) (_ contracts.Limits, found bool) {
	for _, named := range profiles {
		if own, err := artifact.WithHosts(
			named,
			r.Hosts,
		); named.Digest == r.Profile ||
			(err == nil && own.Digest == r.Profile) {
			limits := named.Spec.Limits
			limits.FileBytes = limits.Files()
			return limits, true
		}
	}
	return contracts.Limits{}, false
}

// describeLimits leaves out those that are not set.
func describeLimits(l contracts.Limits) (limits []string) {
	if l.WallMS > 0 {
		limits = append(limits, millis(&l.WallMS)+" a call")
	}
	if l.Processes > 0 {
		limits = append(limits, fmt.Sprint(l.Processes, " processes"))
	}
	for i, size := range []int64{l.MemoryBytes, int64(l.InputBytes), int64(l.OutputBytes), l.FileBytes} {
		if size > 0 {
			limits = append(
				limits,
				contracts.FormatBytes(size)+" of "+[]string{"memory", "input", "output", "files"}[i],
			)
		}
	}
	return limits
}

// ReachSummary counts the hosts, secrets, packages and children that are new.
func (p proposal) ReachSummary() string {
	counts := map[string]int{}
	for _, r := range p.Reach {
		counts[r.Kind]++
	}
	var parts []string
	for _, kind := range [][2]string{{"Host", "host"}, {"Secret", "secret"}, {"Package", "package"}, {"Child", "tool"}} {
		if n := counts[kind[0]]; n > 0 {
			parts = append(parts, count(n, kind[1]))
		}
	}
	return strings.Join(parts, ", ")
}
